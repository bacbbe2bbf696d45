"""Timed series, warnings and margins in the Python client."""
import numpy as np
import pandas as pd
import pytest

from python_support import costate, refused
from samples import SLIDER

NOON = pd.Timestamp("2025-03-01 12:00", tz="Europe/Oslo")
DURATIONS = pd.to_timedelta([0, 0.25], unit="s")


@pytest.fixture
def client(daemon):
    return costate.Client(daemon.url)


@pytest.mark.parametrize("series", [
    costate.timed([4, 0], [0, 0.25]),
    costate.timed(pd.Series([4, 0], [0, 0.25])),
    costate.timed(pd.Series([4, 0], DURATIONS)),
    costate.timed(pd.Series([4, 0], NOON + DURATIONS), start=NOON),
    costate.timed(pd.Series([4, 0]), pd.Series(NOON + DURATIONS), start=NOON),
    costate.timed(np.array([4, 0]), np.array([7, 7.25]), start=7),
    costate.timed([4, 0], [0, 0.5], hold="linear"),
])
def test_ways_to_give_times(client, series):
    assert client.simulate(SLIDER, controls={"u": 0}, inputs={"wind": series}).states["x"][-1] == pytest.approx(1)


def test_a_bare_pandas_series_has_a_value_per_step(client):
    assert client.simulate(SLIDER, controls={"u": pd.Series([4, 0], [0, 0.25])}).states["x"][-1] == pytest.approx(2)


def test_times_that_cannot_be_told():
    with refused("needs its `time`"):
        costate.timed([1, 2])
    with refused("give `start`"):
        costate.timed(pd.Series([4, 0], NOON + DURATIONS))


def test_warnings_are_pythons_and_blame_the_caller(client):
    for ask in (client.plan, lambda system, **fields: client.jobs.submit("plan", system=system, **fields).wait()):
        with pytest.warns(costate.ResultWarning, match="'x' has no initial value") as caught:
            plan = ask(SLIDER, initial={"x": None})
        assert [(str(each.message), each.filename) for each in caught] == [(plan.warnings[0], __file__)]


def test_margins(client):
    hard, soft = client.plan(SLIDER), client.plan(SLIDER, final_penalty={"x": 1})
    assert (hard.warnings, hard.gave_way) == ((), ())
    assert soft.gave_way == soft.margins == [{"limit": "x", "kind": "final", "margin": pytest.approx(-0.5), "time": 1}]
