"""What the Python client adds to a bare call: http.client on an open connection, json.dumps and json.loads."""
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from daemon import Daemon
from report import Report

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "clients" / "python"))
import costate  # noqa: E402

SECONDS_PER_CASE = 4
LEAST_PAIRS = 15


def interleaved(*calls: Callable[[], object]) -> list[float]:
    """The median microseconds of each. They take turns at going first, so that other load falls on all alike."""
    samples: list[list[float]] = [[] for _ in calls]
    order = list(zip(calls, samples))
    until = time.perf_counter() + SECONDS_PER_CASE
    while len(samples[0]) < LEAST_PAIRS or time.perf_counter() < until:
        order.reverse()
        for call, times in order:
            start = time.perf_counter()
            call()
            times.append(1e6 * (time.perf_counter() - start))
    return [statistics.median(times) for times in samples]


def python_client(report: Report) -> None:
    import pandas  # which no other part needs

    random = np.random.default_rng(0)
    frame = pandas.DataFrame(random.normal(size=(100_000, 4)), columns=["t", "v", "x", "u"])
    controls = random.uniform(-0.5, 0.5, 100_000)
    columns, control_list = frame.to_dict("list"), controls.tolist()  # the bare call is given its lists for free
    state = {"x": 0.0, "theta": 3.1, "v": 0.0, "omega": 0.0}

    report.table("The Python client against a bare call", "call", "bare, µs", "client, µs", "added, µs", "added")
    with Daemon() as daemon, costate.Client(f"http://127.0.0.1:{daemon.port}") as client:
        def bare(path: str, request: dict[str, Any]) -> Any:
            daemon.connection.request("POST", path, json.dumps(request).encode())
            response = daemon.connection.getresponse()
            assert response.status < 300
            return json.loads(response.read())

        controller = client.controllers.add("cart_pole", initial=state, mode="realtime", steps=20)
        cases: dict[str, tuple[Callable[[], object], Callable[[], object]]] = {
            "controller step": (
                lambda: bare(f"/v1/controllers/{controller.id}/step", {"state": state, "time": 0}),
                lambda: controller.step(state, time=0)),
            "plan of 20 steps": (
                lambda: bare("/v1/plan", {"system": "cancer_treatment", "steps": 20}),
                lambda: client.plan("cancer_treatment", steps=20)),
            "plan of 10,000 steps": (
                lambda: bare("/v1/plan", {"system": "cancer_treatment", "steps": 10_000}),
                lambda: client.plan("cancer_treatment", steps=10_000)),
            "simulation of 100,000 steps": (
                lambda: bare("/v1/simulate", {"system": "van_der_pol", "controls": {"u": control_list}}),
                lambda: client.simulate("van_der_pol", controls={"u": controls})),
            "upload of 100,000 rows": (
                lambda: bare("/v1/datasets", columns),
                lambda: client.datasets.add(frame)),
        }
        for name, calls in cases.items():
            plain, wrapped = interleaved(*calls)
            added = wrapped - plain
            report.row(name, plain, wrapped, round(added), f"{added / plain:.1%}")
            report.target(f"the Python client adds at most 20% or 100 µs to a {name}", added <= max(0.2 * plain, 100))
