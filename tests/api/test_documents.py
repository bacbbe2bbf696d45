"""Stored systems and models."""
import json
import random
import struct

import pytest
from pytest import approx

from harness import ROOT, Daemon
from samples import SLIDER, Json, linear_network


def test_catalogue_is_built_in(daemon: Daemon) -> None:
    files = {path.stem: json.loads(path.read_text()) for path in (ROOT / "server" / "catalog").glob("*.json")}
    assert [item["id"] for item in daemon.get("/v1/systems")["items"] if item["built_in"]] == sorted(files)
    for name, document in files.items():
        assert daemon.get(f"/v1/systems/{name}") == {"id": name, **document}


def test_catalogue_is_read_only(daemon: Daemon) -> None:
    impostor = {**SLIDER, "name": "pendulum"}
    daemon.request("POST", "/v1/systems", impostor).assert_problem(409, "taken", "/name")
    daemon.request("PUT", "/v1/systems/pendulum", impostor).assert_problem(409, "read-only")
    daemon.request("DELETE", "/v1/systems/pendulum").assert_problem(409, "read-only")


def test_life_of_a_system(daemon: Daemon) -> None:
    path, request = "/v1/systems/slider", {"system": "slider"}
    created = daemon.request("POST", "/v1/systems", SLIDER)
    assert (created.status, created.headers["Location"], created.json) == (201, path, {"id": "slider", **SLIDER})
    assert daemon.post("/v1/plan", request)["cost"] == approx(1)
    assert daemon.request("POST", "/v1/systems", SLIDER).status == 409

    assert daemon.request("PUT", path, {**daemon.get(path), "horizon": 2}).status == 200
    assert daemon.post("/v1/plan", request)["cost"] == approx(0.5)

    assert daemon.request("DELETE", path).status == 204
    daemon.request("POST", "/v1/plan", request).assert_problem(422, "unknown system", "/system")
    daemon.request("DELETE", path).assert_problem(404, "unknown system")
    assert daemon.request("PUT", path, SLIDER).status == 201


def test_names_of_systems(daemon: Daemon) -> None:
    for name in (None, "", "a/b", "..", "a\r\nb"):
        daemon.request("POST", "/v1/systems", {**SLIDER, "name": name}).assert_problem(422, "name", "/name")
    daemon.request("PUT", "/v1/systems/other", SLIDER).assert_problem(422, "agree", "/name")


def test_model_keeps_every_bit(own: Daemon) -> None:
    generator = random.Random(1)
    numbers = [struct.unpack("d", struct.pack("Q", generator.getrandbits(62)))[0] for _ in range(995)]
    numbers += [-0.0, 5e-324, 1.7976931348623157e308, 2.0**53 + 2, 1e5]
    layers = [{"weights": [[x, -x] for x in numbers], "activation": "tanh"}, {"weights": [numbers]}]
    model = {**linear_network(1), "layers": layers, "asinh_scale": [None], "name": 'é"\n', "metadata": {"epochs": [3]}}
    path = "/v1/models/" + own.start().post("/v1/models", model)["id"]
    own.kill()
    stored = own.start().get(path)
    assert stored == model
    assert struct.pack("1000d", *stored["layers"][1]["weights"][0]) == struct.pack("1000d", *numbers)


def test_more_models_than_the_cache_holds(daemon: Daemon) -> None:
    models = {daemon.post("/v1/models", linear_network(gain))["id"]: gain for gain in range(1, 41)}
    for model, gain in [*models.items(), *reversed(models.items())]:
        run = daemon.post("/v1/simulate", {"system": SLIDER, "model": model, "controls": {"u": [1]}})
        assert run["states"]["x"][-1] == approx(gain)


def test_lists_come_in_pages(own: Daemon) -> None:
    own.start()
    posted = [own.post("/v1/models", linear_network(1))["id"] for _ in range(4)]
    first = own.get("/v1/models?limit=2")
    own.post("/v1/models", linear_network(1))
    second = own.get(f"/v1/models?limit=2&cursor={first['next']}")
    assert [item["id"] for item in first["items"] + second["items"]] == posted[::-1]
    assert second["next"] is None and "layers" not in second["items"][0]


@pytest.mark.parametrize("changes, words, pointer", [
    ({"kind": "nueral"}, "did you mean 'neural'?", "/kind"),
    ({"layers": [{"weights": [[1, 2], [1]]}]}, "row 1 of weights", "/layers/0/weights/1"),
    ({"layers": [{"weights": [[1, 2]], "bias": [0, 0]}]}, "needs 1", "/layers/0/bias"),
    ({"layers": [{"weights": [[1, 2]], "activation": "tan"}]}, "'tanh'", "/layers/0/activation"),
    ({"layers": [{"weights": [[1, 2]] * 1025}]}, "limit is 1024", "/layers/0/weights"),
    ({"linear": [[1]]}, "must be 1 by 2", "/linear"),
    ({"input_scale": [1]}, "needs 2", "/input_scale"),
    ({"output_offset": []}, "needs 1", "/output_offset"),
    ({"parameters": {}}, "unknown field", "/parameters"),
])
def test_bad_model(daemon: Daemon, changes: Json, words: str, pointer: str) -> None:
    daemon.request("POST", "/v1/models", {**linear_network(1), **changes}).assert_problem(422, words, pointer)
