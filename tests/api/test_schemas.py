"""The schemas and the daemon say the same. Besides these tests, the harness checks every call of the others."""
import copy
import json
import re

import pytest
from jsonschema import Draft202012Validator, RefResolver

from cluster import Nats
from harness import ROOT, Daemon
from samples import BOX, ENDLESS, LAG_MODEL, SLIDER, TANK, TRACKER, linear_network, tank_log

NONSENSE = "zzzzzzzzzzzz"
SCHEMAS = ROOT / "schemas"
FREE_SLIDER = SLIDER | {"horizon": {"min": 0.5, "max": 2}, "running_cost": "1 + u^2",
                        "constraints": [{"constraint": "x <= 0.5", "penalty": 0.1}],
                        "tables": {"line": {"axes": [[0, 1]], "values": [0, 1]}}}
NETWORK = linear_network(1) | {"linear": [[0, 0]], "prior": {"seed": 1, "gain": 1}}
CONTROLLER = {"system": TRACKER, "steps": 10, "estimator": {"disturbances": ["wind"]}, "changes": {},
              "recent_steps": []}
RUN = {"t": [0, 1, 2, 3], "feed": [1, 0, 1, 0], "level": [1, 1.7, 1.4, 2.1]}
REGULATOR = {"states": [{"name": "x", "initial": 1}], "controls": [{"name": "u"}], "dynamics": {"x": "u"},
             "outputs": {"twice": "2*x"}, "running_cost": "x^2 + u^2", "horizon": 1}
IMPLICIT = {"algebraic": [{"name": "z", "guess": 1, "max": 2}, {"name": "a"}, {"name": "b"}], "dynamics": {"x": "a"},
            "equations": ["z + exp(z) == x", "2*a + x*b == u", "a - b == z"]}
LATE_WIND = {"wind": {"time": [8, 9], "values": [0, 1]}}
DESIGNED = TANK | {"parameters": {"leak": 0.2, "size": {"min": 1}}, "terminal_cost": "size"}
STAGED = {name: value for name, value in REGULATOR.items() if name != "horizon"} | {
    "phases": [{"name": "only", "duration": 1, "bounds": {"u": {"max": 1}}}]}
HYBRID = TANK | {"functions": {"f": {"arguments": 1}}, "tables": {"g": {"axes": [[0, 3]], "values": [0, 0]}},
                 "dynamics": {"level": "feed - f(level) - g(level)"}}
TERMS = {"kind": "parametric", "parameters": {}, "functions": {"f": {"layers": [{"weights": [[0.2]]}]}},
         "tables": copy.deepcopy(HYBRID["tables"])}
GOAL = {"setpoint": {"level": 2}, "move_weight": 2, "period": 1}
FIT = {"kind": "parametric", "fit": {"leak": {"min": 0}}}

# Between them, these hold every kind of object that a request can, and make every field of a result appear.
HELD = CONTROLLER | {"model": NETWORK | {"data_min": [0, 0], "data_max": [1, 0.1]}}
JOBS = [
    {"type": "plan", "system": FREE_SLIDER, "steps": 5, "bounds": {"u": {"max": 9}}, "guess": {}, "costates": True,
     "sensitivities": True, "trials": {"count": 2}, "model": {"kind": "parametric", "parameters": {"gain": 2}}},
    {"type": "plan", "system": SLIDER, "steps": 5, "model": NETWORK, "loss_gradient": {"controls": {"u": 1}}},
    {"type": "plan", "system": SLIDER, "steps": 5, "model": NETWORK | {"data_min": [0, 0], "data_max": [1, 0.1]}},
    {"type": "plan", "system": REGULATOR, "steps": 5, "method": "lqr"},
    {"type": "plan", "system": REGULATOR, "steps": 5, "method": "hjb", "box": {"x": {"max": 3}}},
    {"type": "simulate", "system": SLIDER, "steps": 5, "controls": {"u": 1}},
    {"type": "simulate", "system": SLIDER | {"dynamics": {"x": "1 + x"}}, "controls": {"u": 0}, "integrator": "euler"},
    {"type": "sample", "system": DESIGNED, "steps": 5},
    {"type": "train", "system": DESIGNED, "dataset": {"data": RUN}, "model": FIT, "discount": {}},
    {"type": "train", "system": TANK, "dataset": RUN | {"feed": [900] * 4},
     "model": {**FIT, "fit": {"leak": {"max": 1}}}},
    {"type": "train", "system": TANK, "explore": {"trajectories": 12, "plant": {"parameters": {"leak": 0.5}}},
     "model": {"kind": "neural", "hidden": [2]}},
    {"type": "train", "system": DESIGNED, "dataset": RUN, "model": FIT, "method": "end_to_end"},
    {"type": "predict", "system": DESIGNED | {"outputs": {"twice": {"expression": "2*level"}}}, "dataset": RUN},
    {"type": "vector_field", "system": SLIDER, "model": NETWORK, "grid": {"u": {"min": 0, "max": 1, "points": 2}}},
    {"type": "closed_loop", "controller": HELD, "plant": {"measured": ["twice"], "delay": 0.01}},
    {"type": "simulate", "system": SLIDER | {"dynamics": {"x": "1 + 9*x^2"}}, "controls": {"u": 0}},
    {"type": "plan", "system": REGULATOR | IMPLICIT, "steps": 5},
    {"type": "plan", "system": SLIDER, "inputs": LATE_WIND},
    {"type": "plan", "system": FREE_SLIDER, "steps": 5, "shared_steps": 1, "margin_curves": True,
     "scenarios": [{}, {"parameters": {"gain": 2}}]},
    {"type": "plan", "system": DESIGNED, "steps": 5, "sensitivities": True},
    {"type": "simulate", "system": SLIDER, "inputs": LATE_WIND, "controls": {"u": 1}},
    {"type": "closed_loop", "controller": CONTROLLER, "plant": {"inputs": LATE_WIND}},
    {"type": "plan", "system": STAGED, "steps": 5, "phases": [{"name": "only", "duration": 2}]},
    {"type": "simulate", "system": STAGED, "steps": 5, "controls": {"u": 1}},
    {"type": "plan", "system": REGULATOR | {"controls": [{"name": "u", "values": [-1, 0, 1]}]}, "steps": 5},
    {"type": "plan", "system": HYBRID, "model": TERMS, "steps": 5, "loss_gradient": {"controls": {"feed": 1}}},
    {"type": "train", "system": HYBRID, "dataset": RUN, "model": {"kind": "parametric", "fit": {"f": {"hidden": [1]}}}},
    {"type": "train", "system": HYBRID, "dataset": RUN, "model": {"kind": "parametric", "fit": {"g": {}}},
     "start_from": TERMS, "method": "end_to_end"},
    {"type": "curve", "model": TERMS, "function": "f"},
    {"type": "plan", "system": BOX, "model": LAG_MODEL, "steps": 5, "loss_gradient": {"controls": {"u": 1}}},
    {"type": "train", "dataset": {"feed %": [k // 3 % 2 for k in range(30)], "level": [k * k % 7 for k in range(30)]},
     "controls": ["feed %"], "measured": ["level"], "model": {"kind": "linear"}, "test": 0.2},
    {"type": "train", "dataset": {"u": [k // 3 % 2 for k in range(30)], "y": [k * k % 7 for k in range(30)]},
     "controls": ["u"], "measured": ["y"], "model": {"kind": "neural", "order": 1, "hidden": [2]}},
    {"type": "predict", "system": TANK, "dataset": RUN | {"trajectory": [1] * 4}, "bands": {"level": 0.5},
     "with_data": True, "model": {"kind": "parametric", "parameters": {"leak": 0.2},
                                  "uncertainty": {"names": ["leak"], "covariance": [[1e-4]]}}},
    {"type": "plan", "system": TANK | {"outputs": {"twice": "2*level"}}, **GOAL, "bounds": {"twice": {"max": 3}}},
    {"type": "closed_loop", "controller": {"system": TANK, **GOAL}},
    {"type": "simulate", "system": SLIDER, "steps": 5, "controls": {"u": 1}, "bands": True,
     "model": NETWORK | {"uncertainty": {"weights": 5, "directions": "A" * 27 + "="}}},
]


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    """One that remote workers may call."""
    folder = tmp_path_factory.mktemp("daemon")
    with Nats(folder) as nats:
        started = Daemon(folder).start("--workers", 1, "--nats", nats.url)
        yield started
        started.stop()


@pytest.fixture(scope="module")
def calls(daemon):
    """Valid calls, as (method, path, body, reply)."""
    made = []

    def call(method, path, body=None):
        reply = daemon.request(method, path, body)
        assert reply.status < 300, reply.body
        made.append((method, path, body, reply))
        return reply.body and reply.json

    results = [call("POST", "/v1/jobs?wait=30", job)["result"] for job in JOBS]
    policy = "/v1/policies/" + results[4]["policy"]
    call("GET", policy)
    call("POST", policy + "/control", {"state": {"x": 0.5}, "time": 0})
    step = f"/v1/controllers/{call('POST', '/v1/controllers', CONTROLLER)['id']}/step"
    call("POST", step, {"measurements": {"twice": 0}, "prediction": True})
    call("POST", step, {"state": {"x": 0}, "bounds": {"x": {"min": 100}}})
    held = f"/v1/controllers/{call('POST', '/v1/controllers', HELD)['id']}"
    call("POST", f"{held}/step", {"state": {"x": 0}})
    call("GET", held)
    call("GET", step.removesuffix("/step"))
    call("POST", "/v1/controllers", {"system": DESIGNED, "steps": 5})
    labels = {"name": "a", "description": "b"}
    call("POST", "/v1/datasets", {"data": RUN | {"valve": ["1%", "2%", "shut", "3%"]}} | labels)
    call("POST", "/v1/models", NETWORK | labels | {"inputs": [], "residual": False, "system": "slider"})
    call("POST", "/v1/models", LAG_MODEL | {"dead_times": {"u": 1}, "noise": {"process": {"x": 1}}})
    daemon.upload(tank_log(0.2))
    call("POST", "/v1/batches?wait=30", {"request": JOBS[5], "cases": [{}]})
    version = "?version=" + call("GET", "/healthz")["version"]
    call("GET", "/v1/queue" + version)
    busy, job = daemon.submit(ENDLESS), daemon.submit(JOBS[5])
    lease = call("POST", f"{job}/lease{version}")
    call("GET", job + "/inputs")
    call("POST", job + "/progress", lease | {"progress": {"fraction": 0.5}})
    call("GET", job)
    call("POST", job + "/end", lease | {"error": "no", "error_type": "costate:over_limit", "pointer": "/steps",
                                        "product": {"kind": "model", "id": "m", "text": "{}", "summary": "{}"}})
    assert call("GET", job)["error_type"] == "costate:over_limit"
    call("POST", busy + "/cancel")
    for path in ("systems", "datasets", "models", "controllers", "policies", "jobs", "batches"):
        call("GET", "/v1/" + path)
    return made


def named_objects(contract, closed):
    return {name: schema for name, schema in contract.description["components"]["schemas"].items()
            if "properties" in schema and closed == (schema.get("additionalProperties") is False)}


def altered(body, path, changes):
    body = copy.deepcopy(body)
    inner = body
    for key in path:
        inner = inner[key]
    inner.update(changes)
    return body


def offered(reply):
    """The names that a refusal lists."""
    detail = reply.json["detail"]
    return set() if "there are none" in detail else set(detail.partition("choose from ")[2].split(", "))


def check_limits(schema, refusal):
    """`refusal(value)` is the daemon's reply to that value."""
    if "enum" in schema:
        assert offered(refusal(NONSENSE)) == set(schema["enum"])
    past = {"maximum": lambda most: 2 * most + 2, "minimum": lambda least: least - 1,
            "maxLength": lambda most: "a" * (most + 1), "maxItems": lambda most: [0] * (most + 1),
            "maxProperties": lambda most: {f"a{i}": [0] for i in range(most + 1)}}
    for keyword in past.keys() & schema.keys():
        detail = refusal(past[keyword](schema[keyword])).json["detail"]
        assert schema[keyword] in map(float, re.findall(r"-?\d+(?:\.\d+)?(?:e-\d+)?", detail.replace(",", ""))), detail


def test_requests_have_the_fields_choices_and_limits_of_their_schemas(daemon, calls):
    contract = daemon.contract
    unseen = named_objects(contract, closed=True)
    for method, url, body, _ in calls:
        content = contract.operation(method, url).get("requestBody", {}).get("content", {})
        for schema, path, _ in contract.objects(content.get("application/json", {}).get("schema"), body):
            name = next((name for name in unseen if unseen[name] is schema), None)
            if not unseen.pop(name, None):
                continue

            def refusal(field, value):
                reply = daemon.request(method, url, altered(body, path, {field: value}))
                assert reply.status == 422, (name, field)
                return reply

            assert offered(refusal(NONSENSE, 1)) == set(schema["properties"]), name
            for field in schema.get("required", []):
                refusal(field, None)
            for field, rules in schema["properties"].items():
                if rules is not True:
                    check_limits(contract.resolve(rules), lambda value: refusal(field, value))
    assert not unseen


def test_results_have_every_field_of_their_schemas(daemon, calls):
    contract = daemon.contract
    schemas = named_objects(contract, closed=False)
    unseen = {(name, field) for name, schema in schemas.items() for field in schema["properties"]}
    for method, url, _, reply in calls:
        content = contract.operation(method, url)["responses"][str(reply.status)].get("content")
        for schema, _, value in contract.objects(content["application/json"]["schema"], reply.json) if content else ():
            unseen -= {(name, field) for name in schemas if schemas[name] is schema for field in value}
    unseen -= {("Health", "warnings"), ("StepResult", "warnings")}  # test_full_disk.py brings these about
    assert {name for name, _ in unseen} == {"Problem"}, unseen  # test_problems.py has its fields


def test_routes_and_their_query_parameters_are_those_described(daemon):
    contract = daemon.contract
    source = (ROOT / "server" / "http" / "routes.c").read_text()
    routes = {(method, path.replace("*", "{id}")) for method, path in re.findall(r'\{"([A-Z]+)", "(/.*?)"', source)}
    described = {(method.upper(), path): operation for path, operations in contract.description["paths"].items()
                 for method, operation in operations.items() if method != "parameters"}
    assert routes == set(described)
    for (method, path), operation in described.items():
        url = path.replace("{id}", "none")
        parameters = [contract.resolve(parameter) for parameter in operation.get("parameters", [])]
        query = {parameter["name"]: parameter["schema"] for parameter in parameters if parameter["in"] == "query"}
        assert offered(daemon.request(method, f"{url}?{NONSENSE}=1")) == set(query), (method, path)
        for name, schema in query.items():
            check_limits(contract.resolve(schema), lambda value: daemon.request(method, f"{url}?{name}={value}"))


def test_the_description_is_whole(daemon):
    description = daemon.get("/openapi.json")
    assert description["openapi"].startswith("3.1")
    assert description["info"]["version"] == daemon.get("/healthz")["version"]
    schemas = description["components"]["schemas"]
    assert schemas == daemon.contract.description["components"]["schemas"]
    assert set(re.findall(r'"#/components/schemas/(\w+)"', json.dumps(description))) == set(schemas)
    for schema in schemas.values():
        Draft202012Validator.check_schema(schema)


@pytest.mark.parametrize("folder", ["server/catalog", "bench/problems", "examples"])
def test_example_systems_are_valid_by_the_file_on_its_own(folder):
    schema = json.loads((SCHEMAS / "system.json").read_text())
    validator = Draft202012Validator(schema, resolver=RefResolver(SCHEMAS.as_uri() + "/", schema))
    files = list((ROOT / folder).glob("*.json"))
    assert files and not validator.is_valid({"states": [{"name": "x", "minimum": 0}]})
    for file in files:
        validator.validate(json.loads(file.read_text()))
