"""Requests that the daemon queues, and runs even if this process ends."""
import math
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, ClassVar, TypeVar

from .bounds import Problem
from .errors import Error
from .goals import goal_request
from .progress import ProgressBar
from .results import ClosedLoop, Curve, Plan, Prediction, Result, Sample, Simulation, Training, Trajectory, VectorField
from .stores import Datasets, Id, Store, data_of
from .subjects import with_subject
from .transport import Transport, path_of
from .wire import Handle, Json, encode

RESULTS: dict[str, type[Result]] = {
    "plan": Plan, "simulate": Simulation, "closed_loop": ClosedLoop, "sample": Sample, "train": Training,
    "predict": Prediction, "vector_field": VectorField, "curve": Curve}
BAR_SECONDS = 0.25  # between looks at a job with a progress bar
QUIET_SECONDS = 30
Self = TypeVar("Self", bound="Work")


class Work(Handle):
    """A job or a batch. `state` and `progress` are as last seen; `refresh`, `wait` and `cancel` look again."""

    kind: ClassVar[str]
    type: str
    _query: ClassVar[dict[str, str]] = {}

    def __init__(self, transport: Transport, document: Json, show_progress: bool | None) -> None:
        self.id: str = document["id"]
        self.document = document
        self._transport = transport
        self._show_progress = show_progress

    def __repr__(self) -> str:
        return f"<{self.id}: {self.type}, {self.state}>"

    @property
    def state(self) -> str:
        return str(self.document["state"])

    @property
    def progress(self) -> Json:
        return dict(self.document["progress"])

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")

    def refresh(self: Self, wait: float = 0) -> Self:
        """Looks again, as soon as it has ended or `wait` seconds have passed."""
        path = path_of(self.kind, self.id, wait=f"{wait:.3f}", **self._query)
        self.document = self._transport.call("GET", path, wait=wait)
        return self

    def cancel(self) -> None:
        """Does nothing to a job that has ended."""
        self.document = self._transport.call("POST", path_of(self.kind, self.id, "cancel", **self._query))

    def _await(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        bar = ProgressBar(self._show_progress)
        try:
            while not self.ended:
                left = max(0, deadline - time.monotonic())
                if not self.refresh(min(left, QUIET_SECONDS if bar.hidden else BAR_SECONDS)).ended:
                    if time.monotonic() >= deadline:
                        raise Error(f"{self.id} is still {self.state} after {timeout} s")
                    bar.show(self.type, self.state, self.progress)
        except KeyboardInterrupt:
            self.cancel()
            raise
        finally:
            bar.close(self.type, self.state, self.progress)


class Job(Work):
    kind = "jobs"

    def __init__(self, transport: Transport, document: Json, show_progress: bool | None,
                 problem: Problem | None = None) -> None:
        super().__init__(transport, document, show_progress)
        self.type = document["type"]
        self.variant: Json | None = document.get("variant")
        self._problem = problem

    def wait(self, timeout: float = math.inf) -> Any:
        """The result, as from the client's method of the job's type. Ctrl-C cancels the job; a timeout does not."""
        self._await(timeout)
        if self.state == "cancelled":
            raise Error(f"{self.id} was cancelled")
        if self.state == "failed":
            raise Error(self.document["error"], pointer=self.document.get("pointer", ""),
                        type=self.document.get("error_type"))
        kind, reply = RESULTS.get(self.type, Result), self.document["result"]
        return kind(reply, self._problem) if issubclass(kind, Trajectory) else kind(reply)


class Queue(Store):
    """What jobs and batches are submitted to."""

    def __init__(self, transport: Transport, show_progress: bool | None) -> None:
        super().__init__(transport)
        self._show_progress = show_progress

    @contextmanager
    def _request(self, type: str, fields: dict[str, Any]) -> Iterator[Json]:
        with ExitStack() as uploads:
            dataset = fields.get("dataset")
            if isinstance(dataset, (list, tuple)):
                fields["dataset"] = [self._data_argument(data, uploads) for data in dataset]
            elif dataset is not None:
                fields["dataset"] = self._data_argument(dataset, uploads)
            yield {"type": type, **fields}

    def _data_argument(self, data: Any, uploads: ExitStack) -> Any:
        """A file is stored only until the job has its own copy. A string is a path if no id could look like it."""
        if isinstance(data, os.PathLike) or isinstance(data, str) and not data.isidentifier():
            datasets = Datasets(self._transport)
            data = datasets.add(data)
            uploads.callback(datasets.delete, data.id)
        return data if isinstance(data, (str, Handle)) else data_of(data)


class Jobs(Queue):
    kind = "jobs"

    def submit(self, type: str, **fields: Any) -> Job:
        """Queues a request, and returns at once. The fields are those of the client's method called `type`."""
        if type == "plan":
            fields = goal_request(self._transport, fields)
        elif type in ("simulate", "sample", "predict", "vector_field"):
            fields = with_subject(self._transport, fields)
        with self._request(type, fields) as request:
            body = encode(request)
            document = self._create(body)
        problem = Problem(self._transport, body)
        if type == "closed_loop":
            problem.fetch()  # now, since the controller may soon change or be deleted
        return Job(self._transport, document, self._show_progress, problem)

    def get(self, id: Id) -> Job:
        return Job(self._transport, self._fetch(id), self._show_progress)

    def in_state(self, state: str) -> Iterator[Json]:
        """Summaries of those that are `queued`, `running`, `succeeded`, `failed` or `cancelled`."""
        return self._list(state=state)
