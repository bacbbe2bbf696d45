"""Many jobs from one request."""
import math
from collections.abc import Mapping, Sequence
from typing import Any

from .jobs import Job, Queue, Work
from .stores import Id
from .transport import path_of
from .wire import Json, encode


class Batch(Work):
    """`document` counts the jobs that have `succeeded`, `failed` or been `cancelled`."""

    kind = "batches"
    type = "batch"
    _query = {"detail": "counts"}

    @property
    def progress(self) -> Json:
        ended = sum(self.document[state] for state in ("succeeded", "failed", "cancelled"))
        return {"fraction": ended / self.document["size"]}

    def wait(self, timeout: float = math.inf) -> list[Job]:
        """Its jobs in order, all ended. Each has its `variant`, and its `wait` gives its result or its error."""
        self._await(timeout)
        jobs = self._transport.call("GET", path_of(self.kind, self.id))["jobs"]
        return [Job(self._transport, job, self._show_progress) for job in jobs]


class Batches(Queue):
    kind = "batches"

    def submit(self, type: str, *, sweep: Mapping[str, Any] | None = None,
               cases: Sequence[Mapping[str, Any]] | None = None, **fields: Any) -> Batch:
        """Queues a job for each combination of the sweep's values, or for each case, and returns at once."""
        with self._request(type, fields) as request:
            body = encode({"request": request, "sweep": sweep, "cases": cases})
            document = self._transport.create(path_of(self.kind, **Batch._query), body)
        return Batch(self._transport, document, self._show_progress)

    def get(self, id: Id) -> Batch:
        return Batch(self._transport, self._transport.call("GET", self._path(id) + "?detail=counts"),
                     self._show_progress)
