"""Clients that do a seeded mix of everything, and remember what the daemon told them."""
import http.client
import json
import random
import time
from collections import Counter
from typing import Any

from harness import PATIENCE, Daemon, Reply
from samples import ENDLESS, FIT_LEAK, SLIDER, TANK, TRACKER, Json, linear_network

PRODUCTS = {"train": "model", "sample": "dataset"}
KINDS = ("jobs", "batches", "models", "datasets", "systems", "controllers")


class Busy(Exception):
    """A 429, after which the client does something else."""


class Client:
    """Touches only what it made, and makes everything under a key, so it knows exactly what must exist."""

    def __init__(self, seed: int, connection: http.client.HTTPConnection, expects_crashes: bool = False) -> None:
        self.seed, self.random = seed, random.Random(seed)
        self.connection, self.expects_crashes = connection, expects_crashes
        self.statuses: Counter[int] = Counter()
        self.made = 0
        self.documents: dict[str, Json] = {}  # by path, what a GET must include
        self.jobs: dict[str, Json | None] = {}  # by path, the job once it was seen to have ended
        self.keyed: tuple[str, Json, str, str] | None = None  # the last creation: kind, body, key and path

    def exchange(self, method: str, path: str, body: Any, headers: dict[str, str]) -> Reply:
        for _ in range(PATIENCE * 100):
            try:
                self.connection.request(method, path, body and json.dumps(body).encode(), headers)
                response = self.connection.getresponse()
                if not response.headers["Content-Length"] and not response.chunked and response.status != 204:
                    raise http.client.IncompleteRead(b"")
                return Reply(response.status, response.headers, response.read())
            except (ConnectionError, FileNotFoundError, http.client.HTTPException):
                if not self.expects_crashes:
                    raise
                self.connection.close()
                time.sleep(0.01)
        raise TimeoutError("the daemon never came back")

    def call(self, method: str, path: str, body: Any = None, expect: tuple[int, ...] = (200,), key: str = "") -> Reply:
        reply = self.exchange(method, path, body, {"Idempotency-Key": key} if key else {})
        self.statuses[reply.status] += 1
        if reply.status == 429:
            assert reply.headers["Retry-After"]
            raise Busy
        assert reply.status in expect, (method, path, reply.body)
        return reply

    def create(self, kind: str, body: Json) -> str:
        self.made += 1
        key = f"{self.seed}-{self.made}"
        path = self.call("POST", f"/v1/{kind}", body, (200, 201, 202), key).headers["Location"]
        self.keyed = kind, body, key, path
        return path

    def submit(self, request: Json) -> str:
        path = self.create("jobs", request)
        self.jobs[path] = None
        return path

    def remove(self, path: str) -> None:
        self.call("DELETE", path, expect=(204, 404) if self.expects_crashes else (204,))

    def note(self, job: Json) -> None:
        path = f"/v1/jobs/{job['id']}"
        assert self.jobs[path] in (None, job), "a job changed after it had ended"
        if self.jobs[path] or not job["ended"]:
            return
        self.jobs[path] = job
        assert job["state"] != "failed" or (self.expects_crashes and "its process died" in job["error"]), job
        if job["state"] == "succeeded" and (product := PRODUCTS.get(job["type"])):
            self.documents[f"/v1/{product}s/{job['result'][product]}"] = {}

    def any_of(self, paths: dict[str, Any], kind: str = "") -> str | None:
        return self.random.choice([path for path in paths if path.startswith(f"/v1/{kind}")] or [None])

    def check_document(self, path: str) -> None:
        stored = self.call("GET", path).json
        assert self.documents[path].items() <= stored.items()
        if not path.startswith("/v1/controllers"):  # which steps change
            self.documents[path] = stored

    # The mix

    def plan(self) -> None:
        system = self.random.choice([SLIDER, "van_der_pol", "bioreactor"])
        assert self.call("POST", "/v1/plan", {"system": system, "steps": 50}).json["cost"] is not None

    def simulate(self) -> None:
        self.call("POST", "/v1/simulate?format=csv", {"system": SLIDER, "controls": {"u": self.random.random()}})

    def post_plan(self) -> None:
        self.submit({"type": "plan", "system": SLIDER, "steps": self.random.choice([10, 100, 500])})

    def post_training(self) -> None:
        self.submit(FIT_LEAK | {"dataset": {"t": [0, 1, 2], "feed": [1, 0, 0], "level": [1, 1.7, 1.4]}})

    def post_sampling(self) -> None:
        self.submit({"type": "sample", "system": TANK, "trajectories": 3, "seed": self.made})

    def post_batch(self) -> None:
        path = self.create("batches", {"request": {"type": "sample", "system": TANK}, "sweep": {"seed": [1, 2]}})
        self.keyed = None  # it lasts as long as any of its jobs, which this does not follow
        self.jobs |= {f"/v1/jobs/{job['id']}": None for job in self.call("GET", path).json["jobs"]}

    def post_and_cancel(self) -> None:
        self.note(self.call("POST", self.submit(ENDLESS) + "/cancel").json)

    def read_job(self) -> None:
        if path := self.any_of(self.jobs):
            self.note(self.call("GET", path + self.random.choice(["", "?wait=0.02"])).json)

    def delete_job(self) -> None:
        """Cancels it first, to learn whether it left a product."""
        if path := self.any_of(self.jobs):
            self.note(self.call("POST", f"{path}/cancel").json)
            assert self.call("GET", f"{path}/events").body.startswith((b"data: ", b"id: ended\ndata: "))
            self.remove(path)
            del self.jobs[path]

    def post_model(self) -> None:
        model = linear_network(self.random.random())
        self.documents[self.create("models", model)] = model

    def post_dataset(self) -> None:
        rows = self.random.choice([2, 20, 2000])
        data = {"t": list(range(rows)), "x": [self.random.random()] * rows}
        self.documents[self.create("datasets", data)] = {"data": data}

    def put_system(self) -> None:
        system = TANK | {"name": f"tank-{self.seed}-{self.random.randrange(3)}", "horizon": 1 + self.random.random()}
        self.call("PUT", path := f"/v1/systems/{system['name']}", system, (200, 201))
        self.documents[path] = system

    def step(self) -> None:
        if path := self.any_of(self.documents, "controllers"):
            self.call("POST", f"{path}/step", {"state": {"x": 0}, "parameters": {"goal": self.random.random()}})
        else:
            self.documents[self.create("controllers", {"system": TRACKER, "steps": 5})] = {"steps": 5}

    def read_document(self) -> None:
        if path := self.any_of(self.documents):
            self.check_document(path)

    def delete_document(self) -> None:
        if path := self.any_of(self.documents):
            self.remove(path)
            del self.documents[path]

    def repeat_creation(self) -> None:
        if self.keyed:
            kind, body, key, path = self.keyed
            exists = path in self.jobs or path in self.documents
            reply = self.call("POST", f"/v1/{kind}", body, (200, 201, 202) if exists else (409,), key)
            assert not exists or reply.headers["Location"] == path

    def look_around(self) -> None:
        self.call("GET", self.random.choice(["/metrics", "/healthz", *(f"/v1/{kind}" for kind in KINDS)]))

    def err(self) -> None:
        self.call("POST", self.random.choice(["/v1/plan", "/v1/jobs", "/v1/none"]), {"system": 1}, (404, 422))

    def reconnect(self) -> None:
        self.connection.close()

    MIX = {plan: 3, simulate: 2, post_plan: 2, post_training: 1, post_sampling: 1, post_batch: 0.5, post_and_cancel: 1,
           read_job: 5, delete_job: 1, post_model: 1, post_dataset: 1, put_system: 1, step: 5, read_document: 4,
           delete_document: 3, repeat_creation: 1, look_around: 3, err: 1, reconnect: 1}

    def act(self) -> None:
        action, = self.random.choices(list(self.MIX), list(self.MIX.values()))
        try:
            action(self)
        except Busy:
            time.sleep(0.01)

    def check_all(self) -> None:
        for path in self.jobs:
            self.note(self.call("GET", f"{path}?wait={PATIENCE}").json)
            assert self.jobs[path], "a job never ended"
        for path in self.documents:
            self.check_document(path)


def stored_paths(daemon: Daemon) -> set[str]:
    return {path for path, in daemon.query("SELECT '/v1/jobs/' || id FROM jobs UNION "
                                           "SELECT '/v1/' || kind || 's/' || id FROM documents WHERE NOT built_in")}


def audit(daemon: Daemon, clients: list[Client]) -> None:
    """Every job ends, and the database is sound, and holds all that the clients were told of and nothing else."""
    for client in clients:
        client.connection.close()
        client.check_all()
        client.connection.close()
    assert stored_paths(daemon) == {path for client in clients for path in (*client.jobs, *client.documents)}
    assert daemon.query("SELECT * FROM job_inputs UNION SELECT * FROM batch_inputs") == []
    assert daemon.query("SELECT * FROM batches WHERE succeeded + failed + cancelled != size") == []
    assert (daemon.query("SELECT * FROM job_counts WHERE count ORDER BY state")
            == daemon.query("SELECT state, count(*) FROM jobs GROUP BY state ORDER BY state"))
    assert daemon.query("PRAGMA integrity_check") == [("ok",)]
    assert daemon.query("PRAGMA foreign_key_check") == []
