"""The daemon's requests, as methods."""
import os
from collections.abc import Mapping
from functools import partial
from typing import Any, cast

from .batches import Batches
from .bounds import bounds_of
from .controllers import Controllers
from .jobs import Jobs
from .results import ClosedLoop, Curve, Plan, Prediction, Sample, Simulation, Training, VectorField
from .stores import Datasets, Document, Id, Models, Policies, Systems
from .transport import Transport
from .wire import encode

DEFAULT_URL = "http://127.0.0.1:8080"
LOG_COLUMNS = ("controls", "inputs", "measured")


class Client:
    """A daemon, which any number of threads may share. Methods take a request's fields as keywords: see docs/api.md.

    `url`, `token` and `ca_file` default to COSTATE_URL, COSTATE_TOKEN and COSTATE_CA_FILE. `timeout` is the most
    seconds to wait for a reply, not for a job. `progress` turns bars on or off; by default terminals and notebooks
    have them.
    """

    def __init__(self, url: str | None = None, *, token: str | None = None,
                 ca_file: str | os.PathLike[str] | None = None, timeout: float | None = None,
                 progress: bool | None = None) -> None:
        self._transport = Transport(url or os.environ.get("COSTATE_URL") or DEFAULT_URL,
                                    os.environ.get("COSTATE_TOKEN") if token is None else token,
                                    ca_file or os.environ.get("COSTATE_CA_FILE") or None, timeout)
        self.systems = Systems(self._transport)
        self.datasets = Datasets(self._transport)
        self.models = Models(self._transport)
        self.policies = Policies(self._transport)
        self.controllers = Controllers(self._transport)
        self.jobs = Jobs(self._transport, progress)
        self.batches = Batches(self._transport, progress)

    def __repr__(self) -> str:
        return f"<Client {self._transport.url}>"

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the idle connections. A later call opens another."""
        self._transport.close()

    def health(self) -> dict[str, Any]:
        """Its `version`, and its `status`: "ok", or "degraded" with `warnings`."""
        return dict(self._transport.call("GET", "/healthz"))

    def plan(self, system: Document, **fields: Any) -> Plan:
        """The optimal controls. For longer than the daemon allows a request, use `jobs.submit("plan", ...)`."""
        if fields.get("method") == "hjb":  # it stores a policy, which only a job may do
            return cast(Plan, self._run("plan", system=system, **fields))
        body = encode({"system": system, **fields})
        return Plan(self._transport.call("POST", "/v1/plan", body), partial(bounds_of, self._transport, body))

    def simulate(self, system: Document, **fields: Any) -> Simulation:
        """Runs the system under `controls`, which has a number or a series for each."""
        body = encode({"system": system, **fields})
        return Simulation(self._transport.call("POST", "/v1/simulate", body), partial(bounds_of, self._transport, body))

    def vector_field(self, system: Document, grid: Mapping[str, Any], **fields: Any) -> VectorField:
        """The derivatives at every combination of the grid's values, by a `model` and by the equations."""
        body = encode({"system": system, "grid": grid, **fields})
        return VectorField(self._transport.call("POST", "/v1/vector_field", body))

    def curve(self, model: Id | Document, function: str | None = None, axes: Any = None) -> Curve:
        """A function or table of a model. `axes` has the values of each argument; by default, over its data."""
        body = encode({"model": model, "function": function, "axes": axes})
        return Curve(self._transport.call("POST", "/v1/curve", body))

    def sample(self, system: Document, **fields: Any) -> Sample:
        """Runs the system under random controls, and stores that as a data set."""
        return cast(Sample, self._run("sample", system=system, **fields))

    def train(self, system: Any = None, dataset: Any = None, *, model: Document | None = None,
              **fields: Any) -> Training:
        """Fits and stores a model. `dataset` is a stored one, or anything that `datasets.add` takes, or a list.

        A log needs no system: `train(log, controls=["u"], measured=["y"])`. The default model is a network.
        """
        if "measured" in fields and dataset is None:
            system, dataset = None, system
        fields |= {name: [fields[name]] for name in LOG_COLUMNS if isinstance(fields.get(name), str)}
        model = {"kind": "neural"} if model is None else model
        return cast(Training, self._run("train", system=system, dataset=dataset, model=model, **fields))

    def predict(self, system: Document, dataset: Any, **fields: Any) -> Prediction:
        """Runs a `model` freely along the data's controls, and compares it with the measurements."""
        return cast(Prediction, self._run("predict", system=system, dataset=dataset, **fields))

    def closed_loop(self, controller: Id | Document, **fields: Any) -> ClosedLoop:
        """Tries a copy of a controller on a simulated `plant`."""
        return cast(ClosedLoop, self._run("closed_loop", controller=controller, **fields))

    def _run(self, type: str, /, **fields: Any) -> Any:
        return self.jobs.submit(type, **fields).wait()
