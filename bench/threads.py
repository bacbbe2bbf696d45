"""How much sooner one training job ends with a second core, and that its result stays the same."""
import json
import os
import time
from typing import Any

from daemon import Daemon, Reply
from problems import System, spring_chain
from report import Report, times
from thesis import NEURAL, SEED, SYSTEMS, blind

GAIN, TRIES = 1.7, 2


def unknown_chain(states: int) -> System:
    """With a factor on each rate."""
    chain = spring_chain(states)
    return chain | {"parameters": {f"k_{name}": 1 for name in chain["dynamics"]},
                    "dynamics": {name: f"k_{name}*({rate})" for name, rate in chain["dynamics"].items()}}


def trainings() -> dict[str, tuple[dict[str, Any], dict[str, Any]]]:
    """For each, what is sampled and what is trained."""
    pole, oscillator = SYSTEMS["cart_pole"], SYSTEMS["van_der_pol"]
    chain = unknown_chain(16)
    guesses = {name: {"guess": 1.3 * value} for name, value in chain["parameters"].items()}
    return {
        "a network, on exact data": ({"system": pole, "trajectories": 50}, {"system": blind(pole), "model": NEURAL}),
        "a network, on noisy data": ({"system": oscillator, "trajectories": 100, "noise": 0.01},
                                     {"system": blind(oscillator), "model": NEURAL}),
        "a wide network, by Adam": (
            {"system": pole, "trajectories": 50},
            {"system": blind(pole), "model": NEURAL | {"hidden": [100, 100]}, "updates": 3000}),
        "16 parameters of 16 states": ({"system": chain, "trajectories": 200, "noise": 0.01},
                                       {"system": chain, "model": {"kind": "parametric", "fit": guesses}}),
    }


def fastest(threads: int, sample: dict[str, Any], train: dict[str, Any]) -> tuple[float, Reply, str]:
    """The least time, the result, and the model's numbers."""
    with Daemon("--workers", str(threads)) as daemon:
        dataset, seconds = daemon.job("sample", seed=SEED, **sample)["dataset"], []
        for _ in range(TRIES):
            began = time.perf_counter()
            result = daemon.job("train", dataset=dataset, seed=SEED, time_limit=600, **train)
            seconds.append(time.perf_counter() - began)
        model = daemon.call(f"/v1/models/{result['model']}")
    return min(seconds), result, json.dumps([model.get("layers"), model.get("parameters"), result["rmse"]])


def threads(report: Report) -> None:
    if len(os.sched_getaffinity(0)) < 2:
        print("\nSkipped training on two cores: there is only one.")
        return
    report.table("One training job, on one core and on two", "learning", "rows", "one, seconds", "two, seconds", "gain")
    for name, requests in trainings().items():
        (one, result, alone), (two, _, helped) = (fastest(count, *requests) for count in (1, 2))
        report.row(name, f"{result['rows']:,}", one, two, times(one / two))
        report.target(f"{name}: the same result on two cores", alone == helped)
        report.target(f"{name}: {GAIN}x on two cores", one >= GAIN * two)
