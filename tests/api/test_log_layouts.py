"""However a log is laid out, a fit finds the same, and a prediction keeps its labels."""
import datetime
import math
from collections.abc import Callable
from typing import Any

import pytest

from harness import Daemon
from samples import Json

LAG: Json = {"states": [{"name": "y"}], "controls": [{"name": "u"}], "parameters": {"tau": 3000},
             "dynamics": {"y": "(u - y)/tau"}, "horizon": 1}
TAU, PERIOD, START = 7200, 600, datetime.datetime(2024, 3, 9, 22)
Reading = tuple[int, str, float]


def control(k: int) -> float:
    return [20, 50, 30, 70, 10][k // 6 % 5]


def level(time: float) -> float:
    """The exact answer of LAG to a control that changes 100 s into a period."""
    y, now = 40.0, 0.0
    for k in range(-1, 1000):
        end = min(time, (k + 1) * PERIOD + 100)
        y, now = control(max(k, 0)) + (y - control(max(k, 0))) * math.exp((now - end) / TAU), end
        if now == time:
            break
    return y


READINGS: list[Reading] = sorted([(k * PERIOD + 100, "u", control(k)) for k in range(60)] +
                                 [(time, "y", level(time)) for time in range(0, 60 * PERIOD, 450)])
BY_NAME = sorted(READINGS, key=lambda reading: reading[1])


def stamp(time: int, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    return format(START + datetime.timedelta(seconds=time), form)


def log(header: str, row: Callable[..., str], readings: list[Reading] = READINGS) -> str:
    return "\n".join([header, *(row(*reading) for reading in readings)])


def sparse(time: int, name: str, value: float) -> str:
    return f"{time},{value}," if name == "u" else f"{time},,{value}"


def side_by_side() -> str:
    u, y = ([f"{stamp(time)},{value}" for time, name, value in READINGS if name == own] for own in "uy")
    return "\n".join(["time_u,u,time_y,y", *map(",".join, zip(u + [","] * len(y), y))])


LONG = log("time,name,value", "{},{},{}".format)
LAYOUTS: dict[str, tuple[str, Json]] = {
    "long": (LONG, {}),
    "long, by sensor and newest first": (log("t,name,value", "{},{},{}".format, BY_NAME[::-1]), {}),
    "long, in German": (log("Datum;Uhrzeit;Kanal;Anzeige;Einheit;Güte", lambda time, name, value: (
        f"{stamp(time, '%d.%m.%Y;%H:%M:%S')};Kanal {name};{str(value).replace('.', ',')};°C;192")),
        {"u": "Kanal u", "y": "Kanal y"}),
    "long, with sensors that give words": (log("entity,state,changed", lambda time, name, value: (
        f"{name},{'unavailable' if time == 900 else value},{stamp(time)}\n"
        f"door,open 1,{stamp(time)}"), BY_NAME), {}),
    "long, with numbered sensors": (log("t,id,x", lambda time, name, value: f"{time},{ord(name)},{value}"),
                                    {"u": "117", "y": "121"}),
    "long, in two runs": ("\n".join(["trajectory,t,name,value", *(
        f"{run},{time},{name},{value}" for time, name, value in READINGS for run in "ba")]), {}),
    "long, from InfluxDB": (log(
        "#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,double,string,string\n#default,_result,,,,,,\n"
        ",result,table,_start,_time,_value,_field,_measurement",
        lambda time, name, value: f",,{int(name == 'y')},{stamp(0)},{stamp(time)},{value},{name},rig", BY_NAME), {}),
    "empty cells": (log("t,u,y", sparse), {}),
    "a control that is first logged late": (log("t,u,y", sparse, [
        reading for reading in READINGS if reading[1] == "y" or reading[0] > 6 * PERIOD]), {}),
    "a clock alone": (log("t,u,y", lambda time, *rest: stamp(time, "%X") + sparse(0, *rest)[1:]), {}),
    "side by side": (side_by_side(), {}),
}


def run(daemon: Daemon, kind: str, dataset: Any, **fields: Any) -> Any:
    return daemon.result(daemon.submit({"type": kind, "system": LAG, "dataset": dataset, **fields}))


def fit(daemon: Daemon, dataset: Any, **fields: Any) -> Any:
    return run(daemon, "train", dataset, model={"kind": "parametric", "fit": {"tau": {}}}, **fields)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_fit_is_the_same(daemon: Daemon, layout: str) -> None:
    text, columns = LAYOUTS[layout]
    assert fit(daemon, daemon.upload(text), columns=columns)["parameters"]["tau"] == pytest.approx(TAU, rel=1e-4)


def test_dates_that_were_stored_apart_join_their_times(daemon: Daemon) -> None:
    days = range(8)
    stored = {"origins": {"DATE": "2024-03-09", "TIME": "22:00:00"},
              "data": {"DATE": [86400 * k for k in days], "TIME": [420 * k for k in days], "u": [0] * 8,
                       "y": [math.exp(-86820 * k / 259200) for k in days]}}
    system = LAG | {"parameters": {"tau": 1e5}}
    assert fit(daemon, stored, system=system)["parameters"]["tau"] == pytest.approx(259200, rel=1e-4)


def test_a_long_log_serves_without_a_system(daemon: Daemon) -> None:
    dataset = daemon.upload(LONG.replace(",y,", ",Level [m],"))
    result = run(daemon, "train", dataset, system=None, controls=["u"], measured=["Level [m]"],
                 model={"kind": "linear", "order": 1})
    assert result["fit_percent"]["Level_m"] > 99
    again = run(daemon, "predict", dataset, system=result["system"], model=result["model"])
    assert again["fit_percent"]["Level_m"] > 99


def test_rows_are_counted_as_they_were_given(daemon: Daemon) -> None:
    row = BY_NAME.index((9000, "y", level(9000)))
    spoilt = [*BY_NAME[:row], (9000, "y", -999), *BY_NAME[row + 1:]]
    result = fit(daemon, [daemon.upload(log("t,name,value", "{},{},{}".format, spoilt) + "\n0,door,1")] * 2)
    assert result["outliers"] == [row + 1, len(spoilt) + 1 + row + 1] and "door" in result["ignored_columns"]


@pytest.mark.parametrize("text, words", [
    ("t,name,low,high\n0,u,1,2\n0,y,2,3", "may be in 'low' or in 'high'"),
    ("t,name,value\n0,u,1\n1,u,2\n2,u,1\n0.5,u,1\n0,y,1", "the times of 'u' are out of order"),
    ("t,name,value\n0,u,1\n,y,2", "row 2 has no value for 't'"),
    ("t,name,value\n0,u,1\n0,Y [m],2", "{\"y\": \"Y [m]\"}"),
    ("t,name,value\n0,u,1\n0,y,2\n1,y,ca. 3\n2,door,open", "'y', row 3 has 'ca. 3'"),
    ("t,u,y\n0,80,1\n1,OFF,2\n2,50,3", "line 3 has 'OFF', which may stand for a value"),
    ("t,u,y\n0,,1\n1,,2", "starts at row 1 has no value for 'u'"),
], ids=range(7))
def test_what_cannot_be_used_is_named(daemon: Daemon, text: str, words: str) -> None:
    request = {"type": "predict", "system": LAG, "dataset": daemon.upload(text)}
    daemon.request("POST", "/v1/jobs", request).assert_problem(422, words, "/dataset")


@pytest.mark.parametrize("sets, cells", [
    ([["west", "east"]], ["west", "east"]),
    ([["7", "2.5"]], ["7", "2.5"]),
    ([["007", "7"], ["1.10", "1.1"]], ["007", "7", "1.10", "1.1"]),
    ([["2024-03-09", "10mg", "=1+1"]], ["2024-03-09", "10mg", "'=1+1"]),
    ([["1", "2"], ["2"]], ["1", "2", '"2 (2)"']),
])
def test_a_prediction_keeps_its_labels(daemon: Daemon, sets: list[list[str]], cells: list[str]) -> None:
    datasets = [daemon.upload("trajectory,t,u,y\n" + "".join(f"{label},{t},1,1\n" for t in (0, 1) for label in labels))
                for labels in sets]
    job = daemon.submit({"type": "predict", "system": LAG, "dataset": datasets})
    assert len(daemon.result(job)["trajectories"]) == len(cells)
    rows = daemon.request("GET", f"{job}?format=csv").body.decode().splitlines()
    assert [row.split(",")[0] for row in rows[1::2]] == cells


def test_a_note_that_is_a_name_is_no_sensor(daemon: Daemon) -> None:
    system = LAG | {"inputs": {"pump": 0}}
    dataset = {"t": [0, 1, 2], "u": [1] * 3, "y": [1] * 3, "note": ["", "pump", ""], "volts": [1, 2, 3]}
    assert run(daemon, "predict", dataset, system=system)["trajectories"][0]["time"] == [0, 1, 2]


def test_labels_in_another_column_are_no_sensors(daemon: Daemon) -> None:
    dataset = {"t": [0, 1, 0, 1], "run": ["a", "a", "b", "b"], "u": [1] * 4, "value": [1] * 4}
    result = run(daemon, "predict", dataset, columns={"trajectory": "run", "y": "value"})
    assert [trajectory["label"] for trajectory in result["trajectories"]] == ["a", "b"]


def test_rows_before_a_controls_first_value_are_not_left_out_in_silence(daemon: Daemon) -> None:
    late = [reading for reading in READINGS if reading[1] == "y" or reading[0] > 3 * PERIOD]
    data = daemon.upload(log("t,u,y", sparse, late))
    result = fit(daemon, data)
    assert run(daemon, "predict", data)["warnings"] == result["warnings"]
    assert result["rows"] == len(late) - 5
    assert result["warnings"] == ["'u' has no value until row 6, so the rows before were left out (5 in all); "
                                  "to use them, give it a value in the first row"]
    assert "warnings" not in fit(daemon, daemon.upload(log("t,u,y", sparse)))


def test_a_fit_suggests_the_time_column_and_its_model_remembers_the_headers(daemon: Daemon) -> None:
    data = daemon.upload(log("Time (s),Valve,Level", sparse))
    request = {"type": "train", "system": LAG, "dataset": data, "model": {"kind": "parametric", "fit": {"tau": {}}}}
    assert '{"t": "Time (s)"}' in daemon.request("POST", "/v1/jobs", request).json["detail"]
    model = fit(daemon, data, columns={"t": "Time (s)", "u": "Valve", "y": "Level"})["model"]
    job = daemon.submit({"type": "predict", "system": LAG, "dataset": data, "model": model})
    assert daemon.result(job)["rmse"]["y"] < 1e-3


@pytest.mark.parametrize("time", ["\uff10", "#DIV/0!", "inf"])
def test_a_first_row_with_a_spoilt_time_is_not_taken_for_a_setting(daemon: Daemon, time: str) -> None:
    data = daemon.upload(f"t,u,y\n#Gain,1,1\n{time},1,2\n1,1,3\n2,1,4\n")
    assert daemon.get("/v1/datasets/" + data)["rows"] == 3
    assert daemon.request("POST", "/v1/jobs", {"type": "predict", "system": LAG, "dataset": data}).status == 422
