"""Public measurements, which are not in this repository. `MEASURED_DATA` names a folder with one folder for each set.

A set has train.csv and test.csv. Their columns are t, perhaps trajectory, outputs whose names begin with y, and inputs.
"""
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
        """The RMSE of a free run, as a mean over the outputs."""
        rmse = daemon.job("predict", system=system, model=model, warmup=self.warmup,
                          dataset=daemon.upload((self.folder / "test.csv").read_text()))["rmse"]
        return statistics.fmean(math.inf if error is None else error for error in rmse.values())


LOGS = (MeasuredLog("cascaded_tanks", 50, 0.30), MeasuredLog("heat_exchanger", 50, 0.135),
        MeasuredLog("glass_furnace", 20, 0.44), MeasuredLog("emps", 20, 0.0046), MeasuredLog("silverbox", 50, 0.0005))


def available_logs() -> list[MeasuredLog]:
    if "MEASURED_DATA" not in os.environ:
        print("\nSkipped the measured logs: MEASURED_DATA is not set.")
        return []
    return [log for log in LOGS if log.folder.is_dir()]
