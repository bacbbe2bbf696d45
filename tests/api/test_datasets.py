"""Data sets: CSV as people save it, JSON, and downloads."""
import json
from typing import Any

import pytest

from harness import Daemon, Reply
from samples import Json

CLEAN = "t,x,u\n0,1234.5,-1\n0.5,,2.25\n1,3,0.125\n"
ROWS = CLEAN.split("\n", 1)[1]
DATA = {"t": [0, 0.5, 1], "x": [1234.5, None, 3], "u": [-1, 2.25, 0.125]}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

FORMS = {
    "clean": CLEAN,
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR, none at the end": CLEAN.strip().replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",,", ",nan,").replace(",", "   "),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": 't,x,u\n0,"1234,5",-1\n"0,5",,"2,25"\n1,3,"0,125"',
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\u00a0234"),
    "minus sign and exponent": CLEAN.replace("-1", "\u22121.0E+00"),
    "padding": CLEAN.replace(",", " ,\u00a0"),
    "title": "Rig log, bench 2\n\n" + CLEAN,
    "export details": "Exported,2024-03-01,\nAuthor,Ada,\nRows,3,\n\n" + CLEAN,
    "comments": '# a 5" pipe, or two\n' + CLEAN.replace("\n1,", "\n# 9,9,9\n#paused\n1,"),
    "header in a comment": "# t,x,u\n" + ROWS,
    "separator hint": "sep=;\n" + EUROPEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "units": "t,x,u\ns,m,V\n" + ROWS,
    "one unit": "t,x,u\n[s],,\n" + ROWS,
    "group names": "Clock,Rig,Rig\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n  \n") + ",,\n,,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "totals": CLEAN + "Total,1237.5,1.375\nMEAN,618.75,\n",
    "totals in another language": CLEAN + "Summe,1237.5,1.375\nEnde der Daten\n",
    "settings below the header": "t,x,u\nGain,1,10\nOffset,0,0.5\n" + ROWS,
    "settings that are numbers": "100,0.5\n2024-03-09,22:00:00\n" + CLEAN,
    "an event on a line of its own": CLEAN.replace("\n1,", "\nLogger restarted\n1,"),
    "units beside the numbers": "t,x,u\n0 s,1234.5°C,-1%\n0.5 s,,2.25%\n1 s,3°C,0.125 %\n",
    "header repeated": CLEAN.replace("\n1,", "\nt,x,u\n1,"),
    **{f"missing as {mark}": CLEAN.replace(",,", f",{mark},") for mark in (
        "NA", "NaN", "#N/A", "null", "-", "n.a.", "-INF", "#DIV/0!", "+OVER", "No Data", "*****", "1.#QNAN", "Err 5",
        "Fehler")},
}


def read(daemon: Daemon, csv: str, query: str = "") -> Any:
    return daemon.get(f"/v1/datasets/{daemon.upload(csv, query)}")


def post(daemon: Daemon, body: bytes, content_type: str = "text/csv") -> Reply:
    return daemon.request("POST", "/v1/datasets", body, Content_Type=content_type)


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_one_table(daemon: Daemon, form: str) -> None:
    assert read(daemon, FORMS[form])["data"] == DATA


@pytest.mark.parametrize("first, second, seconds", [
    ("2024-02-28 23:59:59.9", "2024-02-29T00:00:00", 0.1),
    ("2024-03-31T01:00:00+01:00", "2024-03-31T03:00:00+02:00", 3600),
    ("2024-03-01T10:00Z", "2024-03-01 10:01 UTC", 60),
    ("12/03/2024", "13/03/2024", 86400),
    ("3/12/24 11:00 PM", "3/13/24 12:30 AM", 5400),
    ("01/02/2024 10:00", "01/02/2024 10:05", 300),
    ("31.01.2024 08:00:00,5", "01.02.2024 08:00:00", 86399.5),
    ("31 Jan 2024", "1 February 2024", 86400),
    ("10:00:00", "10:00:07", 7),
    ("10:00", "10:07", 420),
    ("11:59:59 AM", "12:00:01 PM", 2),
    ("00:00.5", "00:01.0", 0.5),
    ("59:59,5", "60:01,0", 1.5),
    ("23:59:59", "100:00:00", 273601),
    ("-00:00:01.5", "00:00:01", 2.5),
    ("23:59:59", "1 day, 0:00:01", 2),
    ("23:59:59", "1.00:00:01", 2),
    ("23.50.00", "23.55.30", 330),
    ("03.04.2024 23.50.00", "04.04.2024 0.10.00", 1200),
    ("2024-03-09 23:00", "2024-03-09 24:00", 3600),
    ("2024-03-09_22-00-00", "2024-03-09_22-00-05", 5),
    ("2024.03.09 22:00:00:250", "2024.03.09 22:00:01:000", 0.75),
    ("20240309T220000Z", "20240310T220001Z", 86401),
    ("2024年3月9日 22:00", "2024年3月10日 22:00", 86400),
    ("9-Mar-24", "10-Mar-24", 86400),
    ("99/12/31", "00/01/01", 86400),
    ("24/03/11 08:00", "24/03/11 09:00", 3600),
])
def test_stamps_become_seconds(daemon: Daemon, first: str, second: str, seconds: float) -> None:
    dataset = read(daemon, f"time;x\n{first};1\n{second};2")
    assert dataset["data"]["time"] == [0, seconds] and dataset["origins"] == {"time": first}


@pytest.mark.parametrize("csv, column, answers", [
    ("t,x\n01/02/2024,1\n02/02/2024,2", "t", {"dates=day_first": 86400, "dates=month_first": 31 * 86400}),
    ("t,x\n24/03/11,1\n24/03/12,2", "t", {"dates=day_first": 366 * 86400, "dates=year_first": 86400}),
    ("t,x\n45360.75,1\n45360.756944,2", "t", {"dates=serial": 600, "dates=numbers": 45360.756944}),
    ("t,x\n23:30,1\n25:00,2", "t", {"clock=hours_minutes": 5400, "clock=minutes_seconds": 90}),
    ("t,x\n0:00,1\n0:30,2\n1:00,3", "t", {"clock=hours_minutes": 1800, "clock=minutes_seconds": 30}),
    ("t,x\n5:00,1\n10:00,2\n15:00,3\n20:00,4", "t", {"clock=hours_minutes": 18000, "clock=minutes_seconds": 300}),
    ("elapsed,x\n12:30,1\n12:40,2", "elapsed", {"clock=hours_minutes": 600, "clock=minutes_seconds": 10}),
    ("t;x\n0;1\n1;1,234", "x", {"decimal=point": 1234, "decimal=comma": 1.234}),
    ("t;x\n0;1\n1;1.234", "x", {"decimal=point": 1.234, "decimal=comma": 1234}),
])
def test_ambiguity_is_not_guessed(daemon: Daemon, csv: str, column: str, answers: dict[str, float]) -> None:
    for option, value in answers.items():
        post(daemon, csv.encode()).assert_problem(422, option)
        assert read(daemon, csv, f"?{option}")["data"][column][1] == value
    problem = post(daemon, csv.encode()).json
    assert "line 3" in problem["detail"] and problem["type"] == "costate:ambiguous_value"


@pytest.mark.parametrize("csv, column, seconds", [
    ("Time (mm:ss),x\n12:30,1\n12:40,2", "Time (mm:ss)", 10),
    ("t [min:sec],x\n0:00,1\n25:00,2", "t [min:sec]", 1500),
    ("Elapsed (hh:mm),x\n0:00,1\n0:30,2", "Elapsed (hh:mm)", 1800),
    ("Time (hh:mm:ss),x\n00:00.0,1\n00:01.5,2", "Time (hh:mm:ss)", 1.5),
    ("t,date,x\n00:00,2024-03-09,1\n00:30,2024-03-09,2", "t", 1800),
    ("t,x\n12:00 AM,1\n12:30 AM,2", "t", 1800),
    ("t,x\n" + "".join(f"{hour:02}:00,1\n" for hour in range(24)), "t", 3600),
    ("date,t (mm:ss)\n2024-03-09,12:30\n2024-03-10,12:40", "t (mm:ss)", 10),
])
def test_a_clock_is_settled_by_its_header_or_its_day(daemon: Daemon, csv: str, column: str, seconds: float) -> None:
    dataset = read(daemon, csv)
    assert dataset["data"][column][1] == seconds
    assert daemon.get(f"/v1/datasets/{daemon.post('/v1/datasets', dataset)['id']}")["data"] == dataset["data"]


@pytest.mark.parametrize("cell", ["1e999", "0x10", "12-", "1.2.3", "<0.1", "\uff11\uff12"])
def test_odd_cell_is_kept_and_named(daemon: Daemon, cell: str) -> None:
    dataset = read(daemon, f"x,t\n{cell},0\n2,1\n3,2")
    assert dataset["data"] == {"x": [cell, "2", "3"], "t": [0, 1, 2]}
    assert dataset["not_numeric"] == {"x": f"line 2 has '{cell}', not a number"}


@pytest.mark.parametrize("body, words", [
    (b"", "the file is empty"),
    (b"t,x\n", "no row of numbers"),
    (b"0,1\n1,2", "no header"),
    (b"0,1\npaused,by hand\n1,2\n2,3\n3,4", "no header"),
    (b"t,x,x\n0,1,2", "two columns 'x'"),
    (b"t,x\n0,1\n0,5,2,5", "line 3 has 4 cells"),
    (b't,x\n0,1\n1,"2\n3,4', "opens on line 3"),
    (b't,x,note\n0,1,"big step\n1,2,\n2,3,pipe 2"', "on line 2 closes only on line 4"),
    (b't,x,note\n0,1,cold\n1,2,"\n2,3,"\n', "on line 3 closes only on line 4"),
    (b"t,x\n0,1\n1,\xb0", "line 3 is not UTF-8"),
    (b"t,x\n0,\xf5\x80\x80\x80", "line 2 is not UTF-8"),
    (b"t,x\n0,1\0", "line 2 has a NUL"),
    (",".join(f"c{i}" for i in range(1001)).encode() + b"\n0,1", "1000 columns"),
], ids=lambda value: repr(value)[:30])
def test_bad_csv(daemon: Daemon, body: bytes, words: str) -> None:
    post(daemon, body).assert_problem(422, words)


def test_content_types(daemon: Daemon) -> None:
    for charset in ("utf-8", "windows-1252", "utf-16"):
        assert post(daemon, "t,°C\n0,1".encode(charset), f"text/csv; charset={charset}").json["columns"] == ["t", "°C"]
    for body in (CLEAN, json.dumps(DATA), "\ufeff" + json.dumps(DATA)):
        assert post(daemon, body.encode(), "application/x-www-form-urlencoded").json["rows"] == 3


@pytest.mark.parametrize("charset, cell, text", [
    ("windows-1258", b"ba", "ba"),  # the last letter is held back, in case an accent follows
    ("windows-1252", b"\x80" * 2000, "€" * 2000),
    ("TSCII", b"\x82" * 2000, "ஸ்ரீ" * 2000),  # twelve bytes for one
], ids=lambda value: repr(value)[:16])
def test_text_is_decoded_to_its_end(daemon: Daemon, charset: str, cell: bytes, text: str) -> None:
    dataset = post(daemon, b"t,note\n0," + cell, f"text/csv; charset={charset}").json["id"]
    assert daemon.get(f"/v1/datasets/{dataset}")["data"]["note"] == [text]


@pytest.mark.parametrize("letter", [
    b"\xc2\x80", b"\xe0\xa0\x80", b"\xed\x9f\xbf", b"\xee\x80\x80", b"\xf0\x90\x80\x80", b"\xf4\x8f\xbf\xbf",
    b"\x80", b"\xc1\xbf", b"\xe0\x9f\xbf", b"\xed\xa0\x80", b"\xf0\x8f\xbf\xbf", b"\xf4\x90\x80\x80",
    b"\xe2\x82", b"\xf9\x80\x80\x80",
], ids=bytes.hex)
def test_the_edges_of_utf8(daemon: Daemon, letter: bytes) -> None:
    reply = post(daemon, b'{"t": [0], "%s": [1]}' % letter, "application/json")
    if letter.decode(errors="ignore"):
        assert reply.json["columns"] == ["t", letter.decode()]
    else:
        reply.assert_problem(400, "not UTF-8 at line 1, column 13")


def test_json_goes_round(daemon: Daemon) -> None:
    series = {**DATA, "run": ["a", 7, None], "clock": ["10:00", "10:01", None]}
    stored = daemon.get("/v1/datasets/" + daemon.post("/v1/datasets?name=2024", series)["id"])
    assert stored["name"] == "2024" and stored["data"] == {**DATA, "run": ["a", "7", ""], "clock": [0, 60, None]}
    copy = daemon.post("/v1/datasets", stored)["id"]
    assert daemon.get(f"/v1/datasets/{copy}") == {**stored, "id": copy}


@pytest.mark.parametrize("body, words, pointer", [
    ({}, "empty", ""),
    ({"t": 1}, "expected an array", "/t"),
    ({"t": [0, 1], "x": [1]}, "fill gaps with null", "/x"),
    ({"data": {"t": [0, True]}}, "expected a number", "/data/t/1"),
])
def test_bad_json(daemon: Daemon, body: Json, words: str, pointer: str) -> None:
    daemon.request("POST", "/v1/datasets", body).assert_problem(422, words, pointer)


def test_download_keeps_text_as_text(daemon: Daemon) -> None:
    dataset = daemon.post("/v1/datasets", {"t": [-1, None], "=1+1": ["@SUM(A1)", 'a "b", c']})["id"]
    reply = daemon.request("GET", f"/v1/datasets/{dataset}?format=csv")
    assert reply.body == b"t,'=1+1\r\n-1,'@SUM(A1)\r\n,\"a \"\"b\"\", c\"\r\n"


def test_long_file_goes_round(daemon: Daemon) -> None:
    csv = "t,x\r\n" + "".join(f"{k + 0.5},{(k + 0.1) / 7}\r\n" for k in range(100_000))
    assert daemon.request("GET", f"/v1/datasets/{daemon.upload(csv)}", Accept="text/csv").body == csv.encode()
