"""Frames, arrays and files as data sets, through the Python client."""
import numpy as np
import pandas as pd
import pytest

from python_support import costate, refused
from samples import FIT_LEAK, TANK, tank_log

STAMPS = pd.DatetimeIndex(["2024-03-31 00:59:59", "2024-03-31 01:00:00.25", None])


@pytest.fixture
def client(daemon):
    return costate.Client(daemon.url)


def stored(client, data, **options):
    return client.datasets.get(client.datasets.add(data, **options))


def test_doubles_travel_exactly(client):
    doubles = np.random.default_rng(0).integers(0, 2**64, 5000, np.uint64).view(np.float64)
    doubles = np.append(doubles[np.isfinite(doubles)], [-0.0, 5e-324, np.finfo(float).max, 2.0**53 + 2])
    assert stored(client, {"x": doubles}).data["x"].tobytes() == doubles.tobytes()


@pytest.mark.parametrize("column, expected", [
    (np.array([1.5, np.nan, 3], np.float32), [1.5, np.nan, 3]),
    ([1, None, float("nan")], [1, np.nan, np.nan]),
    (np.ma.masked_equal([1, -999, 3], -999), [1, np.nan, 3]),
    ([True, False, True], [1, 0, 1]),
    (pd.Series([1, None, 3], dtype="Int64"), [1, np.nan, 3]),
    (pd.Series([True, None, False], dtype="boolean"), [1, np.nan, 0]),
    (pd.Series([1.5, pd.NA, 3], dtype=object), [1.5, np.nan, 3]),
    (pd.Series(["a", None, "b"], dtype="string"), ["a", "", "b"]),
    (pd.Series(["a", None, "b"], dtype="category"), ["a", "", "b"]),
    (pd.Series(pd.to_timedelta(["0s", "1.5s", None])), [0, 1.5, np.nan]),
    (pd.Series(STAMPS), [0, 1.25, np.nan]),
    (STAMPS.tz_localize("UTC").tz_convert("Europe/Berlin").to_series(), [0, 1.25, np.nan]),
    (np.array(["2024-01-01", "2024-01-02"], "datetime64[D]"), [0, 86400]),
])
def test_kinds_of_column(client, column, expected):
    np.testing.assert_array_equal(stored(client, {"c": column}).data["c"], expected)


@pytest.mark.parametrize("index, columns", [
    (None, ["y"]),
    ([4, 7, 9], ["y"]),
    ([0, 0.5, 1], ["t", "y"]),
    (STAMPS, ["t", "y"]),
    (pd.Index([0, 1, 2], name="Year"), ["Year", "y"]),
    (pd.Index([0, 1, 2], name="y"), ["y"]),
    (pd.MultiIndex.from_product([["a"], [0, 1, 2]], names=["trajectory", "t"]), ["trajectory", "t", "y"]),
])
def test_index_becomes_columns_where_it_holds_data(client, index, columns):
    assert client.datasets.add(pd.DataFrame({"y": [1, 2, 3]}, index=index)).columns == columns


def test_structured_array_and_stored_copy(client):
    first = stored(client, np.array([(0, 1.5), (1, np.nan)], [("t", int), ("y", float)]), name="a & b")
    copy = stored(client, first)
    assert copy.id != first.id and copy.name == "a & b"
    assert copy.to_frame().equals(pd.DataFrame({"t": [0.0, 1], "y": [1.5, np.nan]}))


@pytest.mark.parametrize("data, words, status, pointer", [
    (np.zeros((3, 2)), "named columns", None, ""),
    ({"x": np.zeros((3, 2))}, "'x' must have one dimension", None, ""),
    (pd.DataFrame([[1, 2]], columns=["x", "x"]), "two columns called 'x'", None, ""),
    ({"x": [0, np.inf]}, "not a finite number", None, "/data/x/1"),
    ({"t": [0, 1], "x": [0]}, "has 1 items", 422, "/data/x"),
])
def test_bad_data(client, data, words, status, pointer):
    with refused(words, status, pointer):
        client.datasets.add(data)


def test_a_summary_has_no_frame(client):
    with refused("only a summary"):
        client.datasets.add({"t": [0]}).to_frame()


def test_the_daemon_reads_csv_files(client, tmp_path):
    file = tmp_path / "export.csv"
    file.write_bytes("Tag;T [°C]\r\n01/02/2024;1.234\r\n02/02/2024;NA\r\n".encode("cp1252"))
    with refused('`datasets.add` and dates="day_first" or dates="month_first"', 422):
        client.datasets.add(file, charset="windows-1252", decimal="comma")
    frame = stored(client, str(file), charset="windows-1252", decimal="comma", dates="day_first").to_frame()
    assert frame.equals(pd.DataFrame({"Tag": [0.0, 86400], "T [°C]": [1234, np.nan]}))


def test_a_json_file_and_a_stopwatch(client, tmp_path):
    (tmp_path / "log.json").write_text('{"t": ["23:30", "25:00"]}')
    assert list(stored(client, tmp_path / "log.json", clock="minutes_seconds").data["t"]) == [0, 90]


def test_a_prediction_keeps_its_labels(client, tmp_path):
    (tmp_path / "tank.csv").write_text(tank_log(0.5))
    prediction = client.predict(TANK, tmp_path / "tank.csv")
    assert prediction.trajectories[1].label == "evening"
    assert list(prediction.to_frame().trajectory) == ["morning"] * 20 + ["evening"] * 20


def test_training_takes_any_mixture_and_stores_no_data(client, tmp_path):
    file = tmp_path / "tank.csv"
    file.write_text(tank_log(0.5))
    uploaded = client.datasets.add(file)
    run = client.simulate(TANK, parameters={"leak": 0.5}, controls={"feed": np.arange(9) % 3})
    before = list(client.datasets)
    fit = client.train(TANK, [file, str(file), pd.read_csv(file), uploaded, uploaded.id, run], model=FIT_LEAK["model"])
    assert fit.rows == 5 * 40 + 10 and fit.parameters["leak"] == pytest.approx(0.5, rel=1e-4)
    with refused("kind", 422, "/model/kind"):
        client.train(TANK, file, model={})
    assert list(client.datasets) == before
