"""The daemon's requests, as methods."""
import os
from collections.abc import Iterable, Mapping
from typing import Any, cast

from .batches import Batches
from .bounds import Problem
from .controllers import Controllers
from .goals import goal_request, likely_plant
from .jobs import Jobs
from .results import ClosedLoop, Curve, Plan, Prediction, Sample, Simulation, Training, VectorField
from .stores import Datasets, Document, Id, Models, Policies, Systems
from .subjects import document_of, with_subject
from .transport import Transport
from .wire import encode

DEFAULT_URL = "http://127.0.0.1:8080"
LOG_COLUMNS = ("controls", "inputs", "measured")
TRIAL_FIELDS = ("duration", "seed", "time_limit")
TEST_SHARE = 0.2  # of a log alone, where no equations vouch for the model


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

    def plan(self, system: Document | None = None, **fields: Any) -> Plan:
        """The optimal controls. For longer than the daemon allows a request, use `jobs.submit("plan", ...)`.

        The default system is the `model`'s own. `setpoint`, `min` and `max` give a goal, with numbers by name.
        """
        if fields.get("method") == "hjb":  # it stores a policy, which only a job may do
            return cast(Plan, self._run("plan", system=system, **fields))
        body = encode(goal_request(self._transport, {"system": system, **fields}))
        return Plan(self._transport.call("POST", "/v1/plan", body), Problem(self._transport, body))

    def simulate(self, system: Document | None = None, **fields: Any) -> Simulation:
        """Runs the system under `controls`, which has a number or a series for each."""
        body = encode(with_subject(self._transport, {"system": system, **fields}))
        return Simulation(self._transport.call("POST", "/v1/simulate", body), Problem(self._transport, body))

    def vector_field(self, system: Document, grid: Mapping[str, Any], **fields: Any) -> VectorField:
        """The derivatives at every combination of the grid's values, by a `model` and by the equations."""
        body = encode(with_subject(self._transport, {"system": system, "grid": grid, **fields}))
        return VectorField(self._transport.call("POST", "/v1/vector_field", body))

    def curve(self, model: Id | Document, function: str | None = None, axes: Any = None) -> Curve:
        """A function or table of a model. `axes` has the values of each argument; by default, over its data."""
        body = encode({"model": model, "function": function, "axes": axes})
        return Curve(self._transport.call("POST", "/v1/curve", body))

    def sample(self, system: Document, **fields: Any) -> Sample:
        """Runs the system under random controls, and stores that as a data set."""
        return cast(Sample, self._run("sample", system=system, **fields))

    def train(self, system: Any = None, dataset: Any = None, *, model: Document | None = None,
              fit: Iterable[str] | None = None, kind: str | None = None, name: str | None = None,
              **fields: Any) -> Training:
        """Fits and stores a model. `dataset` is a stored one, or anything that `datasets.add` takes, or a list.

        A log needs no system: `train(log, controls=["u"], measured=["y"])`. Its last fifth is then kept for a `test`.
        The model is a network, unless `kind` is "linear" or `fit` names parameters. Its `name` serves as its id does.
        """
        if "measured" in fields and dataset is None:
            system, dataset = None, system
        if system is None and "measured" in fields:
            fields.setdefault("test", TEST_SHARE)
        fields |= {role: [fields[role]] for role in LOG_COLUMNS if isinstance(fields.get(role), str)}
        if fit is not None and not isinstance(fit, Mapping):
            fit = {parameter: {} for parameter in ([fit] if isinstance(fit, str) else fit)}
        asked: dict[str, Any] = {"fit": fit, "kind": kind, "name": name}
        given = {field: value for field, value in asked.items() if value is not None}
        if given or model is None:
            model = document_of(self._transport, {"model": model}, "model") | given
            model = {"kind": "parametric" if "fit" in model else "neural", **model}
        return cast(Training, self._run("train", system=system, dataset=dataset, model=model, **fields))

    def predict(self, system: Any = None, dataset: Any = None, **fields: Any) -> Prediction:
        """Runs a `model` freely along the data's controls, and compares it with the measurements.

        A model that knows its system needs only the data: `predict(log, model=fit)`.
        """
        if dataset is None:
            system, dataset = None, system
        return cast(Prediction, self._run("predict", system=system, dataset=dataset, **fields))

    def try_controller(self, system: Document | None = None, *, plant: Mapping[str, Any] | None = None,
                       **fields: Any) -> ClosedLoop:
        """A closed loop of the controller that `controllers.add` would make of these keywords, for a `duration`.

        The `plant` is by default the model, with the sensors and the noise that its fit found.
        """
        trial = {field: fields.pop(field) for field in TRIAL_FIELDS if field in fields}
        controller = goal_request(self._transport, {"system": system, **fields})
        return self.closed_loop(controller, plant=likely_plant(self._transport, controller, dict(plant or {})), **trial)

    def closed_loop(self, controller: Id | Document, **fields: Any) -> ClosedLoop:
        """Tries a copy of a controller on a simulated `plant`."""
        return cast(ClosedLoop, self._run("closed_loop", controller=controller, **fields))

    def _run(self, type: str, /, **fields: Any) -> Any:
        return self.jobs.submit(type, **fields).wait()
