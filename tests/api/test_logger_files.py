"""Files as loggers and instruments write them, and files that are no tables."""
import gzip
import json

import pytest

from harness import ROOT, Daemon
from samples import Json, workbook
from test_datasets import post, read

TOA5 = ('"TOA5","site","CR1000X","1","OS","CPU:p.CR1X","1","Ten"\r\n"TIMESTAMP","RECORD","Batt_Min","Water_Avg"\r\n'
        '"TS","RN","Volts","Deg C"\r\n"","","Min","Avg"\r\n')
LABVIEW = ("LabVIEW Measurement\t\nWriter_Version\t2\nReader_Version\t2\nSeparator\tTab\nDecimal_Separator\t.\n"
           "Date\t2024/03/09\nTime\t22:00:00.123\n***End_of_Header***\t\n\t\nChannels\t1\t\nSamples\t2\t\n"
           "Date\t2024/03/09\t\nTime\t22:00:00.123\t\nY_Unit_Label\tVolts\t\nX_Dimension\tTime\t\nX0\t0.0E+0\t\n"
           "Delta_X\t0.5\t\n***End_of_Header***\t\t\nX_Value\tVoltage\tComment\n")
GRAPHTEC = ('Vendor,"GRAPHTEC Corporation"\nModel,"GL240"\nSampling interval,500ms\nTotal data points,3\n'
            'Start time,2024/03/09,22:00:00\nAMP settings\nCH,Signal name,Input,Range,Filter,Span\n'
            'CH1,"CH 1",TEMP,TC_K,Off,100.0,0.0,degC\nData\nNumber,Date&Time,ms,CH1,AlarmOut\nNO.,Time,ms,degC,A1234\n')

LOGGERS: dict[str, tuple[str, Json]] = {
    "TOA5, twice over": (
        TOA5 + '"2024-03-09 22:00:00",0,12.6,"NAN"\r\n' + TOA5 + '"2024-03-09 22:10:00",1,"-INF",4.5\r\n'
        '"2024-03-09 22:20:00",2,12.5,5\r\n',
        {"TIMESTAMP": [0, 600, 1200], "RECORD": [0, 1, 2], "Batt_Min": [12.6, None, 12.5],
         "Water_Avg": [None, 4.5, 5]}),
    "LabVIEW": (LABVIEW + "0.000000\t1.5\tfirst\n0.500000\t2.5\n",
                {"X_Value": [0, 0.5], "Voltage": [1.5, 2.5], "Comment": ["first", ""]}),
    "LabVIEW, in two segments": (LABVIEW + "0.0\t1.5\n0.5\t2.5\n" + LABVIEW + "1.0\t3.5\n1.5\t4.5\n",
                                 {"X_Value": [0, 0.5, 1, 1.5], "Voltage": [1.5, 2.5, 3.5, 4.5], "Comment": [None] * 4}),
    "Graphtec": (GRAPHTEC + "1,2024/03/09 22:00:00,0,+23.5,LLLL\n2,2024/03/09 22:00:00,500,BURNOUT,LLLL\n"
                 "3,2024/03/09 22:00:01,0,+24.0,LLLL\n",
                 {"Number": [1, 2, 3], "Date&Time": [0, 0.5, 1], "ms": [0, 500, 0], "CH1": [23.5, None, 24],
                  "AlarmOut": ["LLLL"] * 3}),
    "HOBO": ('"Plot Title: 2045"\n"#","Date Time, GMT-05:00","Temp, °C","End Of File"\n1,03/29/24 11:50:00 PM,20.5,\n'
             '2,03/30/24 12:00:00 AM,21,\n3,03/30/24 12:03:00 AM,,Logged\n',
             {"#": [1, 2, 3], "Date Time, GMT-05:00": [0, 600, 780], "Temp, °C": [20.5, 21, None],
              "End Of File": ["", "", "Logged"]}),
    "Keysight": ("x-axis,1,2\nsecond,Volt,Volt\n-1.0E-03,+1.5E+00,+2E-01\n+0.0E+00,+2.5E+00,+3E-01\n",
                 {"x-axis": [-0.001, 0], "1": [1.5, 2.5], "2": [0.2, 0.3]}),
    "Rigol": ("X,CH1,Start,Increment,\nSequence,Volt,-6.0e-03,1.0e-05\n0,1.5,\n1,2.5,\n",
              {"X": [0, 1], "CH1": [1.5, 2.5], "Start": [None] * 2, "Increment": [None] * 2}),
    "Siglent": ("Record Length,Analog:1400\nSample Interval,CH1:1.0E-03\nVertical Units,CH1:V\nSource,CH1\n"
                "Second,Value\n0,1.5\n0.001,2.5\n", {"Source": [0, 0.001], "CH1": [1.5, 2.5]}),
    "Tektronix": ("Model,MSO2024\nFirmware Version,1.56\n\nHorizontal Units,S\nSample Interval,1e-03\nRecord Length,2\n"
                  "Probe Attenuation,10,10\nVertical Units,V,V\nVertical Offset,0,0\nLabel,,\nTIME,CH1,CH2\n0,1,2\n"
                  "0.001,3,4\n", {"TIME": [0, 0.001], "CH1": [1, 3], "CH2": [2, 4]}),
    "PicoScope": ("Time;Channel A\n(ms);(V)\n\n0,0;1,5\n0,5;∞\n1,0;2,5\n",
                  {"Time": [0, 0.5, 1], "Channel A": [1.5, None, 2.5]}),
    "numbered channels": ("Rig,north\nTimestamp,1412,1415\n00:00:29.5,3,11\n00:00:30,3,10\n",
                          {"Timestamp": [0, 0.5], "1412": [3, 3], "1415": [11, 10]}),
    "numbered channels first": ("0.5,1.5,Zeit\n3,11,0\n4,10,1\n", {"0.5": [3, 4], "1.5": [11, 10], "Zeit": [0, 1]}),
    "a word in the first row": ("n,y,z\n0,Fehler,3\n1,2,4\n2,3,5\n",
                                {"n": [0, 1, 2], "y": [None, 2, 3], "z": [3, 4, 5]}),
    "quotes in notes": ('t,note,y\n0,"big" step,"1,5"\n1,pipe 2","2,5"\n2,"a ""b"",\nc",3\n3,"open,4\n4,"x" y,5\n',
                        {"t": [0, 1, 2, 3, 4], "note": ['"big" step', 'pipe 2"', 'a "b",\nc', '"open', '"x" y'],
                         "y": [1.5, 2.5, 3, 4, 5]}),
    "elapsed, as pandas writes it": ("t,y\n0 days 00:00:10,1\n1 days 00:00:00.500000,2\n",
                                     {"t": [10, 86400.5], "y": [1, 2]}),
    "elapsed, in words": ("t,y\n500ms,1\n1m30s,2\n1 h 5 min,3\nP1DT2S,4\n",
                          {"t": [0.5, 90, 3900, 86402], "y": [1, 2, 3, 4]}),
    "a clock past midnight": ("t,y\n23:40,1\n23:50,2\n00:00,3\n00:10,4\n",
                              {"t": [0, 600, 1200, 1800], "y": [1, 2, 3, 4]}),
    "minutes past the hour": ("t,y\n59:59.0,1\n59:59.5,2\n00:00.0,3\n", {"t": [0, 0.5, 1], "y": [1, 2, 3]}),
    "a clock for each run": ("trajectory,t\n1,00:00\n1,12:00\n2,00:00\n2,12:00\n",
                             {"trajectory": [1, 1, 2, 2], "t": [0, 43200, 0, 43200]}),
    "a time for each sensor": ("Time,u,Time,y\n0,1,0.5,10\n1,2,1,20\n2,3,,\n",
                               {"Time": [0, 0.5, 1, 2], "u": [1, None, 2, 3], "y": [None, 10, 20, None]}),
    "stamps for each sensor": (
        "Flow Time;Flow ValueY;Level Time;Level ValueY\n09.03.2024 22:00:01;1;09.03.2024 22:00:00;10\n"
        "09.03.2024 22:00:03;2;09.03.2024 22:00:02;20\n",
        {"Flow Time": [0, 1, 2, 3], "Flow ValueY": [None, 1, None, 2], "Level Time": [0, 1, 2, 3],
         "Level ValueY": [10, None, 20, None]}),
    "times of other things": ("sampled,id,analysed,c\n10:00,1,12:00,5\n10:01,2,12:30,6\n",
                              {"sampled": [0, 60], "id": [1, 2], "analysed": [0, 1800], "c": [5, 6]}),
    "temperatures called t": ("t,u,t2,y\n0,1,20,5\n1,2,21,6\n",
                              {"t": [0, 1], "u": [1, 2], "t2": [20, 21], "y": [5, 6]}),
    "a stopwatch beside the date": ("day,watch\n2024-03-09,0:00:00\n2024-03-09,0:30:00\n2024-03-10,1:00:00\n",
                                    {"day": [0, 0, 86400], "watch": [0, 1800, 3600]}),
    "seconds since midnight": ("t,y\n45360.123456,1\n45361.124321,2\n",
                               {"t": [45360.123456, 45361.124321], "y": [1, 2]}),
    "spaces, below a title with a comma": ("Rig two, 5 V\nt y\n" + "".join(f"{k} 1\n" for k in range(9)),
                                           {"t": list(range(9)), "y": [1] * 9}),
    "a name that is a unit": ("Mauna Loa, yearly\nYear,ppm\n1959,316\n", {"Year": [1959], "ppm": [316]}),
    "a zero with no unit": ("t,u\n0,0\n1,80%\n", {"t": [0, 1], "u": [0, 80]}),
    "a latency beside the time": ("time,ms\n10:00:00,20\n10:00:01,500\n", {"time": [0, 1], "ms": [20, 500]}),
}

DAY = 86400
SPLIT_STAMPS = [
    ("Datum;Uhrzeit;y\n09.03.2024;22:00:00;1\n11.03.2024;22:07:00;2", "Uhrzeit", "09.03.2024 22:00:00"),
    ("時刻,y,日付\n22:00,1,2024/3/9\n22:07,2,2024/3/11", "日付", "2024/3/9 22:00"),
    ("Pvm;Klo;y\n9.3.2024;22.00.00;1\n11.3.2024;22.07.00;2", "Klo", "9.3.2024 22.00.00"),
    ("Pvm;Klo;y\n9.3.2024;10.01.00;1\n11.3.2024;10.08.00;2", "Klo", "9.3.2024 10.01.00"),
    ("d,c\n2024-03-09 00:00:00,10:00 PM\n2024-03-11 00:00:00,10:07 PM", "c", "2024-03-09 10:00 PM"),
    ("date time y\n20240309 220000 1\n20240311 220700 2", "time", "20240309 220000"),
    ("Date,c\n45360,22:00\n45362,22:07", "c", "2024-03-09 22:00"),
    ("made,d,c\n2020-01-01,2024-03-09,22:00\n2020-01-01,2024-03-11,22:07", "c", "2024-03-09 22:00"),
    ("c,d,end,until\n22:00,2024-03-09,23:00,2024-04-01\n22:07,2024-03-11,23:00,2024-04-01", "c", "2024-03-09 22:00"),
    ("Y,M,D,c\n2024,2,28,22:00\n2024,3,1,22:07", "c", "2024-02-28 22:00"),
    ("d,c\n2024-03-09,22:00\n,22:01\n2024-03-11,22:00\n,22:07", "d", "2024-03-09 22:00"),
]


@pytest.mark.parametrize("logger", LOGGERS)
def test_loggers(daemon: Daemon, logger: str) -> None:
    text, data = LOGGERS[logger]
    dataset = read(daemon, text)
    assert dataset["data"] == data and dataset["columns"] == list(data)


@pytest.mark.parametrize("text, column, origin", SPLIT_STAMPS)
def test_a_date_joins_its_time(daemon: Daemon, text: str, column: str, origin: str) -> None:
    dataset = read(daemon, text)
    assert dataset["data"][column][-1] == 2 * DAY + 420 and dataset["origins"][column] == origin


def test_a_time_is_not_taken_without_its_date(daemon: Daemon) -> None:
    reasons = read(daemon, "Datum;t;y\n9. März 2024;22:00;1\n11. März 2024;22:07;2")["not_numeric"]
    assert "need the dates in 'Datum', where line 2 has '9. März 2024'" in reasons["t"]


@pytest.mark.parametrize("first, second", [("23u50", "00u10"), ("下午 11:50", "上午 12:10"), ("23時50分", "0時10分")])
def test_a_date_is_not_taken_without_its_time(daemon: Daemon, first: str, second: str) -> None:
    reasons = read(daemon, f"day;at;y\n2024-03-09;{first};1\n2024-03-10;{second};2")["not_numeric"]
    assert f"need the times in 'at', where line 2 has '{first}'" in reasons["day"]


@pytest.mark.parametrize("first, second", [("23h50", "00h10"), ("11:50:00 p. m.", "12:10:00 a. m.")])
def test_local_times_of_day_join_their_date(daemon: Daemon, first: str, second: str) -> None:
    assert read(daemon, f"at;day;y\n{first};2024-03-09;1\n{second};2024-03-10;2")["data"]["day"] == [0, 1200]


def test_a_note_beside_dates_is_no_time(daemon: Daemon) -> None:
    text = "day,note,y\n2024-03-09,batch 7 of 12,1\n2024-03-10,batch 8 of 12,2"
    assert read(daemon, text)["data"]["day"] == [0, DAY]


def test_units_and_unknown_words_are_reported(daemon: Daemon) -> None:
    dataset = read(daemon, "t,u,y,d\n0,80%,1,1 V\n1,OFF,OVER,2 mV\n2,5%,3,3 V")
    assert dataset["units"] == {"u": "%"} and dataset["words"] == {"u": "line 3 has 'OFF'"}
    assert list(dataset["not_numeric"]) == ["d"]
    copy = daemon.post("/v1/datasets", dataset)["id"]
    assert daemon.get(f"/v1/datasets/{copy}") == {**dataset, "id": copy}


@pytest.mark.parametrize("body, words", [
    (workbook(), "not CSV but Microsoft Excel 2007+; a workbook (.xlsx"),
    (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(16) + b">\0\3\0\xfe\xff\t\0" + bytes(480), "save its sheet as CSV"),
    (next((ROOT / "docs/images").glob("*.png")).read_bytes(), "not CSV but PNG image"),
    (gzip.compress(b"t,x\n0,1"), "not CSV but gzip compressed data; unpack it"),
    (b"%PDF-1.4\n1 0 obj\n", "not CSV but PDF"),
    (json.dumps([{"t": 0, "x": 1}, {"t": 1, "x": 2}], indent=1).encode(), "JSON text data; a data set in JSON is"),
    (b'{"t": [0, 1],\n "x": [1, 2]}', "not CSV but JSON"),
    (b'{"t": 0, "x": 1}\n{"t": 1, "x": 2}\n', "JSON text data"),
    (b"<html><body><table><tr><td>1,2</td></tr></table></body></html>", "not CSV but HTML"),
    ("t\tx\r\n0\t1\r\n".encode("utf-16"), "the file is UTF-16 text; save the file as UTF-8, or name its encoding"),
    ("t\tx\r\n0\t1\r\n".encode("utf-16-le"), "charset=utf-16"),
], ids=lambda value: value[:24] if isinstance(value, str) else "")
def test_other_files_are_named(daemon: Daemon, body: bytes, words: str) -> None:
    post(daemon, body).assert_problem(422, words)


def test_a_table_may_start_with_a_bracket(daemon: Daemon) -> None:
    for preamble in ("[Header]\nRate,2\n[Data]\n", '{"rig": 2}\n', "<rig two>\n"):
        assert read(daemon, preamble + "t,x\n0,1")["data"] == {"t": [0], "x": [1]}
