"""What a controller remembers: across restarts, and whatever its clock does."""
import math
import random
import shutil
from itertools import pairwise
from pathlib import Path
from typing import Any

import pytest
from pytest import approx

from harness import Daemon, run_to_exit, wait_until
from samples import Json

EPOCH = 1.8e9
LAG: Json = {"states": [{"name": "x", "initial": 0}], "controls": [{"name": "u", "min": -100, "max": 100}],
             "inputs": {"goal": 0}, "dynamics": {"x": "u - x"},
             "running_cost": "(x - goal)^2 + 0.01*u^2", "horizon": 10}
SLOW = LAG | {"controls": [{"name": "u", "min": -100, "max": 100, "max_rate": 1}]}
ECHO = LAG | {"running_cost": "(u - goal)^2"}
DEAD = LAG | {"dynamics": {"x": "delay(u, 2.5) + 0.1*delay(goal, 1.5) - x"}}
SWITCH = LAG | {"controls": [{"name": "u", "values": [0, 5], "min_dwell": 7}]}
SCHEDULE = {"goal": list(range(50))}


class Loop:
    def __init__(self, daemon: Daemon, system: Json, **fields: Any) -> None:
        self.daemon = daemon
        created = daemon.post("/v1/controllers", {"system": system, "steps": 10, **fields})
        self.path = f"/v1/controllers/{created['id']}"

    def step(self, time: float | None, **fields: Any) -> Any:
        seen = {} if "measurements" in fields else {"state": {"x": 0}}
        return self.daemon.post(f"{self.path}/step", seen | {"time": time} | fields)

    def control(self, time: float | None, **fields: Any) -> float:
        return float(self.step(time, **fields)["control"]["u"])


def restart(daemon: Daemon, how: str, folder: Path) -> None:
    """Without the folder's files, as after a loss of power, there is only the database."""
    if how == "power":
        wait_until(lambda: daemon.query("SELECT steps FROM controller_memories") == [(8,)])
    if how != "stop":
        daemon.kill()
    daemon.stop()
    assert bool(list(folder.glob("costate-*"))) == (how != "stop")
    for file in folder.glob("costate-*") if how == "power" else ():
        file.unlink()
    daemon.start(RUNTIME_DIRECTORY=str(folder))


@pytest.mark.parametrize("how, system, fields", [
    ("kill", SLOW, {}),
    ("kill", SWITCH, {}),
    ("kill", DEAD, {"delay": 1.5, "estimator": {"disturbances": ["x"]}}),
    ("kill", LAG, {"delay": 2, "estimator": {"kind": "moving_horizon", "window": 6, "disturbances": ["x"]}}),
    ("stop", DEAD, {"estimator": {"disturbances": ["x"]}}),
    ("power", SLOW, {"estimator": {"disturbances": ["x"]}}),
])
def test_a_restart_changes_nothing(daemon: Daemon, own: Daemon, tmp_path: Path, how: str, system: Json,
                                   fields: Json) -> None:
    steady, broken = Loop(daemon, system, **fields), Loop(own.start(RUNTIME_DIRECTORY=str(tmp_path)), system, **fields)
    for k in range(16):
        if k == 8:
            restart(own, how, tmp_path)
        request: Json = {"measurements": {"x": math.sin(k)}}
        if k in (0, 4, 7):
            request |= {"inputs": {"goal": [4, 5, 6, 5] if k == 4 else [0, -1, -2]}, "bounds": {"x": {"max": 50 + k}}}
        expected, reply = (loop.step(None if k == 8 else EPOCH + k, **request) for loop in (steady, broken))
        assert reply["step_time"] == EPOCH + k
        for name in ("control", "estimate"):
            assert reply[name] == approx(expected[name], abs=1e-4), k
    assert own.get(broken.path)["changes"] == daemon.get(steady.path)["changes"]
    own.call("DELETE", broken.path)
    wait_until(lambda: not list(tmp_path.glob("costate-*controller*")))


def test_what_a_crash_left_goes_once_its_database_has(own: Daemon, tmp_path: Path) -> None:
    Loop(own.start(RUNTIME_DIRECTORY=str(tmp_path)), LAG).step(0)
    own.kill()
    left, crashed = set(tmp_path.glob("costate-*")), own.database
    own.database = tmp_path / "other.db"
    own.start(RUNTIME_DIRECTORY=str(tmp_path)).stop()
    assert left and set(tmp_path.glob("costate-*")) == left
    crashed.unlink()
    own.start(RUNTIME_DIRECTORY=str(tmp_path)).stop()
    assert not list(tmp_path.glob("costate-*"))


@pytest.mark.parametrize("how", ["restore", "backup", "copy"])
def test_what_a_crash_left_gives_way_to_a_backup(own: Daemon, tmp_path: Path, how: str) -> None:
    loop, copy = Loop(own.start(RUNTIME_DIRECTORY=str(tmp_path)), LAG), tmp_path / "copy.db"
    loop.step(5, inputs={"goal": 1})
    changes = own.get(loop.path)["changes"]
    own.stop()
    if how == "copy":
        shutil.copyfile(own.database, copy)
    else:
        assert run_to_exit("backup", "--db", own.database, "--to", copy).returncode == 0
    later = Loop(own.start(RUNTIME_DIRECTORY=str(tmp_path)), LAG)
    later.step(0)
    loop.step(50, inputs={"goal": 2})
    own.kill()
    if how == "restore":
        assert run_to_exit("restore", "--db", own.database, "--from", copy).returncode == 0
    else:
        Path(f"{own.database}-wal").unlink()
        shutil.copyfile(copy, own.database)  # which keeps the file's id
    own.start(RUNTIME_DIRECTORY=str(tmp_path))
    assert loop.step(None)["step_time"] == 6 and own.get(loop.path)["changes"] == changes
    assert own.request("GET", later.path).status == 404
    own.stop()
    assert not list(tmp_path.glob("costate-*"))


def test_what_a_crash_left_gives_way_to_another_programs_copy(own: Daemon, tmp_path: Path) -> None:
    loop, copy = Loop(own.start(), LAG), tmp_path / "copy.db"
    for steps in (1, 2):  # it says that it is in use, so only a later save tells it from the database
        loop.step(4 + steps)
        wait_until(lambda: own.query("SELECT steps FROM controller_memories") == [(steps,)])
        if steps == 1:
            own.query("VACUUM INTO ?", str(copy))
    loop.step(7)
    wait_until(lambda: own.query("SELECT steps FROM controller_memories") == [(3,)])
    own.kill()
    Path(f"{own.database}-wal").unlink()
    shutil.copyfile(copy, own.database)
    own.start()
    assert loop.step(None)["step_time"] == 6


def test_a_folder_that_cannot_be_written_leaves_the_database(own: Daemon, tmp_path: Path) -> None:
    loop = Loop(own.start(RUNTIME_DIRECTORY=str(tmp_path / "absent")), SLOW, inputs={"goal": 50})
    assert loop.control(5, applied={"u": 0}) == approx(1, abs=1e-4)
    own.wait_for_fault("a crash can lose")
    own.stop()
    own.start()
    assert loop.control(None) == approx(2, abs=1e-4)


@pytest.mark.parametrize("numbers", ["", "2 0 0 ", "1 5 5 1 nan 1 1 1 0 900000 0 0 "])
def test_a_damaged_memory_is_passed_over(own: Daemon, numbers: str) -> None:
    loop = Loop(own.start(), LAG)
    loop.step(5)
    own.stop()
    own.query("UPDATE controller_memories SET numbers = ?", numbers)
    own.start()
    assert loop.step(None)["step_time"] == 0
    own.wait_for_fault("starts afresh")


@pytest.mark.parametrize("mode, delay", [("converged", 0), ("realtime", 0), ("realtime", 2)])
def test_rate_limit_holds_on_a_clock_that_repeats_and_goes_back(daemon: Daemon, mode: str, delay: float) -> None:
    loop, draw, time = Loop(daemon, SLOW, mode=mode, delay=delay), random.Random(1), EPOCH
    controls = [0.0, loop.control(time, applied={"u": 0})]
    for _ in range(80):
        time += draw.choice([1, 1, 1, 0, 0, -0.001, -0.7, -3, -1e6])
        controls.append(loop.control(time, inputs={"goal": draw.choice([-90, 90])},
                                     deadline_ms=draw.choice([1e-6, 1e4, 1e4])))
    assert 0.99 < max(abs(b - a) for a, b in pairwise(controls)) < 1 + 1e-6


def test_a_stray_time_frees_no_rate_and_ends_no_schedule(daemon: Daemon) -> None:
    slow, echo = Loop(daemon, SLOW, inputs={"goal": 50}), Loop(daemon, ECHO, inputs=SCHEDULE)
    times = [EPOCH, EPOCH + 1, 0, EPOCH + 3, EPOCH + 4]
    assert [slow.control(time, applied={"u": 0} if time == EPOCH else {}) for time in times] == \
        approx([1, 2, 3, 4, 5], abs=1e-3)
    assert [round(echo.control(time)) for time in times] == [0, 1, 0, 3, 4]
    assert daemon.get(echo.path)["changes"]["since"] == {"goal": EPOCH}


def test_the_filter_outlasts_a_correction_but_not_a_new_run(daemon: Daemon) -> None:
    loop = Loop(daemon, LAG | {"dynamics": {"x": "0*u"}})
    for k in range(10):
        loop.step(k, measurements={"x": 0.5})
    estimates = [loop.step(time, measurements={})["estimate"]["x"] for time in (10, 9.999, 4, -3600, 5, 0)]
    assert estimates == approx([0.5] * 5 + [0], abs=0.01)


def test_a_new_run_starts_from_what_is_applied(daemon: Daemon) -> None:
    loop = Loop(daemon, SLOW, inputs={"goal": 50}, delay=2)
    runs = [[loop.control(k, applied={} if k else {"u": -3}) for k in range(5)] for _ in range(2)]
    assert runs[0] == approx([-2, -1, 0, 1, 2], abs=1e-3) and runs[1] == approx(runs[0], abs=1e-3)


@pytest.mark.parametrize("start, period", [(0, 1), (EPOCH, 1), (EPOCH, 0.001)])
def test_jitter_neither_skips_nor_repeats_a_value(daemon: Daemon, start: float, period: float) -> None:
    loop, draw = Loop(daemon, ECHO, horizon=10 * period, inputs=SCHEDULE), random.Random(2)
    controls = [loop.control(start + (k + draw.uniform(-0.14, 0.14)) * period) for k in range(30)]
    assert controls == approx(list(range(30)), abs=0.01)


def test_quick_steps_get_a_value_when_it_is_due(daemon: Daemon) -> None:
    loop = Loop(daemon, ECHO, inputs=SCHEDULE)
    assert [round(loop.control(k / 5)) for k in range(11)] == [0] * 5 + [1] * 5 + [2]


def test_a_schedule_outlasts_steps_without_a_time(daemon: Daemon) -> None:
    loop = Loop(daemon, ECHO, inputs=SCHEDULE)
    assert [round(loop.control(time)) for time in (None, None, EPOCH, None, EPOCH + 2)] == [0, 1, 2, 3, 4]
    copy = Loop(daemon, **daemon.get(loop.path))
    assert [round(copy.control(time)) for time in (None, EPOCH + 3)] == [0, 5]


def test_applied_corrects_the_control_that_acted_despite_jitter(daemon: Daemon) -> None:
    loop = Loop(daemon, LAG | {"dynamics": {"x": "u"}}, delay=1, inputs={"goal": 50})
    loop.step(0, applied={"u": 0})
    loop.step(1)
    loop.step(2.0001, measurements={}, applied={"u": 3})
    assert loop.step(2.0001, measurements={})["estimate"]["x"] == approx(3, abs=0.02)


def test_recent_steps(daemon: Daemon) -> None:
    loop = Loop(daemon, LAG, mode="realtime")
    assert daemon.get(loop.path)["recent_steps"] == []
    replies = [loop.step(k, state={"x": k / 100}) | {"state": {"x": k / 100}} for k in range(102)]
    measured = {"measurements": {"x": 1}}
    replies.append(loop.step(102, **measured, deadline_ms=1e-6, bounds={"x": {"max": -5}}) | measured)
    assert daemon.get(loop.path)["recent_steps"] == replies[3:]
    assert all(0 < reply["wait_ms"] <= reply["solve_ms"] for reply in replies)


def test_a_reason_gives_the_time_on_a_large_clock(daemon: Daemon) -> None:
    reply = Loop(daemon, LAG).step(EPOCH + 7.25, bounds={"x": {"max": -5}})
    assert reply["status"] == "infeasible" and "t = 1800000007.25" in reply["reason"]
