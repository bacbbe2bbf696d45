"""What the daemon keeps: systems, data sets, models and policies, and what all its lists share."""
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

from .results import Dataset, Trajectory
from .tables import columns_of
from .transport import Transport, path_of
from .wire import Handle, Json, encode

Document = Mapping[str, Any] | os.PathLike[str] | str  # itself, its JSON file, or in a request its name
Id = str | Handle
PAGE_SIZE = 1000


def data_of(table: Any) -> Json:
    """The document of a data set."""
    if isinstance(table, Mapping) and isinstance(table.get("data"), Mapping):
        return {**table, "data": columns_of(table["data"])}
    return {"data": columns_of(table.to_columns() if isinstance(table, Trajectory) else table)}


class Store:
    kind: ClassVar[str]

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def __iter__(self) -> Iterator[Json]:
        """Summaries, newest first. Pages are fetched as they are needed."""
        return self._list()

    def get_with_etag(self, id: Id) -> tuple[Json, str]:
        """Its JSON, and the tag to give as `if_match`."""
        return self._transport.call_with_etag("GET", self._path(id))

    def delete(self, id: Id, *, if_match: str | None = None) -> None:
        """With `if_match`, only if it is still as it was when it had that tag."""
        self._transport.write("DELETE", self._path(id), None, if_match)

    def _path(self, id: Id) -> str:
        return path_of(self.kind, id.id if isinstance(id, Handle) else id)

    def _fetch(self, id: Id) -> Json:
        return dict(self._transport.call("GET", self._path(id)))

    def _create(self, body: bytes) -> Json:
        return dict(self._transport.create(path_of(self.kind), body))

    def _list(self, **query: object) -> Iterator[Json]:
        cursor = None
        while True:
            page = self._transport.call("GET", path_of(self.kind, limit=PAGE_SIZE, cursor=cursor, **query))
            yield from page["items"]
            if (cursor := page["next"]) is None:
                return


class Documents(Store):
    def get(self, id: Id) -> Json:
        """Plain JSON, to edit, save, or use in a request."""
        return self._fetch(id)


class Systems(Documents):
    kind = "systems"

    def add(self, system: Document) -> str:
        """Stores it, unless its name is taken, and returns that name."""
        return str(self._create(encode(system))["id"])

    def put(self, name: str, system: Document, *, if_match: str | None = None) -> str:
        """Creates or replaces it, and returns the name. With `if_match`, it replaces only the one with that tag."""
        return str(self._transport.write("PUT", path_of(self.kind, name), encode(system), if_match)["id"])


class Models(Documents):
    kind = "models"

    def add(self, model: Document) -> str:
        """Stores it, and returns its id."""
        return str(self._create(encode(model))["id"])


class Policies(Documents):
    kind = "policies"

    def control(self, id: Id, state: Mapping[str, float], time: float | None = None) -> Json:
        """{"control": {name: value}, "inside": whether the policy was trained there}."""
        return dict(self._transport.call("POST", self._path(id) + "/control",
                                         encode({"state": state, "time": time})))


class Datasets(Store):
    kind = "datasets"

    def add(self, data: Any, *, name: str | None = None, decimal: str | None = None, dates: str | None = None,
            clock: str | None = None, charset: str = "UTF-8") -> Dataset:
        """Stores a frame, a dict of series, a structured array, a trajectory, or the CSV or JSON file at a path.

        The daemon reads the file, and the last four arguments settle what it would not guess.
        """
        path = path_of(self.kind, name=name, decimal=decimal, dates=dates, clock=clock)
        if isinstance(data, (str, os.PathLike)):
            kind = "application/json" if Path(data).suffix.lower() == ".json" else f"text/csv; charset={charset}"
            return Dataset(self._transport.create(path, Path(data).read_bytes(), kind))
        return Dataset(self._transport.create(path, encode(data_of(data))))

    def get(self, id: Id) -> Dataset:
        """With its `data`."""
        return Dataset(self._fetch(id))
