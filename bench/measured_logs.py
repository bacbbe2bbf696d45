"""Public measurements, which are not in this repository. `MEASURED_DATA` names a folder with one folder for each set.

A set has train.csv and test.csv. Their columns are t, perhaps trajectory, outputs whose names begin with y, and inputs.
"""
import csv
import math
import os
import statistics
from dataclasses import dataclass
from pathlib import Path

from daemon import Client, Reply


def roles(columns: list[str]) -> tuple[list[str], list[str]]:
    """The controls, and the measured columns."""
    measured = [name for name in columns if name.startswith("y")]
    return [name for name in columns if name not in (*measured, "t", "trajectory")], measured


@dataclass
class MeasuredLog:
    name: str
    warmup: int  # the test record's rows that set the start, and are not scored
    target: float

    @property
    def folder(self) -> Path:
        return Path(os.environ["MEASURED_DATA"], self.name)

    def black_box(self, daemon: Client, kind: str, **request: object) -> Reply:
        text = (self.folder / "train.csv").read_text()
        controls, measured = roles(text.partition("\n")[0].strip().split(","))
        return daemon.job("train", dataset=daemon.upload(text), controls=controls, measured=measured,
                          model={"kind": kind}, **request)

    def test_error(self, daemon: Client, system: object, model: str) -> float:
        """The RMSE of a free run, as a mean over the outputs. The daemon is shown only the warm-up's measurements,
        so it cannot leave out a later row as an outlier."""
        header, *lines = csv.reader((self.folder / "test.csv").read_text().splitlines())
        test = {name: [float(cell) for cell in column] for name, column in zip(header, zip(*lines))}
        labels, measured = test.get("trajectory", [0] * len(lines)), roles(header)[1]
        first = {label: labels.index(label) for label in set(labels)}
        scored = [row - first[label] >= self.warmup for row, label in enumerate(labels)]
        shown = {name: [None if hidden else value for value, hidden in zip(test[name], scored)] for name in measured}
        dataset = {name: shown.get(name, column) for name, column in test.items()}
        runs = daemon.job("predict", system=system, model=model, warmup=self.warmup, dataset=dataset)

        def rmse(name: str) -> float:
            predicted = (value for run in runs["trajectories"]
                         for value in (run["states"] | run.get("outputs", {}))[name])
            return math.sqrt(statistics.fmean(math.inf if ours is None else (ours - true) ** 2
                                              for ours, true, used in zip(predicted, test[name], scored) if used))

        return statistics.fmean(map(rmse, measured))


LOGS = (MeasuredLog("cascaded_tanks", 50, 0.30), MeasuredLog("heat_exchanger", 50, 0.135),
        MeasuredLog("glass_furnace", 20, 0.44), MeasuredLog("emps", 20, 0.0046), MeasuredLog("silverbox", 50, 0.0005))


def available_logs() -> list[MeasuredLog]:
    if "MEASURED_DATA" not in os.environ:
        print("\nSkipped the measured logs: MEASURED_DATA is not set.")
        return []
    return [log for log in LOGS if log.folder.is_dir()]
