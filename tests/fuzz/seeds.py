"""Writes each fuzz target's seeds and dictionary into a folder, from the catalogue, the schemas and the API tests."""
import json
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "tests"), str(ROOT / "tests" / "api")]
from harness import Daemon  # noqa: E402
from samples import TRACKER, tank_log  # noqa: E402
from test_datasets import DATA, FORMS  # noqa: E402
from test_delays import lag  # noqa: E402
from test_design import COAST, DOSE, MOTOR, SMOOTH, WAVE  # noqa: E402
from test_log_layouts import LAYOUTS  # noqa: E402
from test_logger_files import LOGGERS, SPLIT_STAMPS  # noqa: E402
from test_phases import KICKED, ball  # noqa: E402
from test_schemas import CONTROLLER, JOBS, NETWORK, REGULATOR, altered  # noqa: E402
from test_stiff_models import LAG, REACTIONS, ROBERTSON  # noqa: E402
from test_switches import BLOCK  # noqa: E402
from test_tables import HILLS  # noqa: E402
from test_values import GENERATOR, THRUSTERS  # noqa: E402

CONTRACT = Daemon.contract
SYSTEMS = [json.loads(file.read_text()) for folder in ("server/catalog", "bench/problems")
           for file in sorted((ROOT / folder).glob("*.json"))]
LONGEST_SYSTEM = 1200  # bytes; longer ones are slow to plan for

TIMES = [0, 0.1, 0.5, 1]
RAMP = {"time": [0.25, 0.75], "values": [1, 2], "hold": "linear"}
UNEVEN_CONTROLLER = {"system": TRACKER, "times": TIMES, "parameters": {"goal": RAMP}, "bounds": {"u": {"max": [2, 3]}}}
WINDOWED_CONTROLLER = {
    "system": TRACKER | {"states": [{"name": "x", "initial": 0, "min": -1, "wraps": 6}],
                         "outputs": {"twice": {"expression": "2*x", "wraps": 12}}}, "steps": 4,
    "estimator": {"kind": "moving_horizon", "window": 2, "disturbances": ["u"], "initial_uncertainty": {"u": 2}}}
STEPS = [{"measurements": {"twice": 0}, "prediction": True, "inputs": {"wind": [0, 1]}},
         {"state": {"x": 0}, "bounds": {"x": {"min": -1}}, "final": {"x": 1}, "parameters": {"goal": 2}},
         {"measurements": {"x": 0.1}, "applied": {"u": 1}, "time": 0.35},
         {"state": {"x": 0}, "inputs": {"wind": RAMP}, "bounds": {"x": {"max": RAMP}, "u": {"min": [-1, -2]}}}]
GRIDS = [{"type": "plan", "system": TRACKER, "times": TIMES, "inputs": {"wind": RAMP}, "trials": 2,
          "bounds": {"x": {"max": RAMP}, "u": {"min": [-1, -2, -1]}},
          "guess": {"time": TIMES, "states": {"x": [0, 1, 1, 1]}, "controls": {"u": RAMP}}},
         {"type": "plan", "system": REGULATOR, "horizon": 100, "accuracy": 0.1},
         {"type": "simulate", "system": TRACKER, "times": TIMES, "controls": {"u": RAMP}},
         {"type": "sample", "system": TRACKER, "times": TIMES, "controls": {"u": RAMP}, "inputs": {"wind": RAMP}},
         {"type": "closed_loop", "controller": UNEVEN_CONTROLLER, "duration": 0.5, "plant": {"inputs": {"wind": RAMP}}}]
STIFF = [{"type": "train", "system": ROBERTSON, "dataset": REACTIONS, "integrator": "auto",
          "model": {"kind": "parametric", "fit": {"k": {"guess": 0.1}}}},
         {"type": "closed_loop", "controller": {"system": LAG, "steps": 4, "integrator": "auto", "delay": 0.75},
          "plant": {"measured": ["x"]}},
         {"type": "closed_loop", "controller": {"system": LAG, "steps": 4, "estimator": {"disturbances": ["x"]}},
          "plant": {"system": TRACKER, "delay": 0.1}}]
PHASED = [{"type": "plan", "system": ball(2), "steps": 4, "guess": {"phases": [{"name": "p0", "start": 0, "end": 1}]}},
          {"type": "plan", "system": KICKED, "steps": 6, "hold": "linear", "sensitivities": True},
          {"type": "simulate", "system": KICKED, "times": [0, 1, 1, 2, 2.5], "controls": {"u": [1, 2, 3]}}]
LATE = lag("delay(u, dead) + delay(u, 2*dead) + delay(w, 1)", {"max_rate": 1})
DELAYS = [{"type": "plan", "system": LATE, "steps": 10, "applied": {"u": 1}, "inputs": {"w": RAMP}},
          {"type": "simulate", "system": LATE, "controls": {"u": RAMP}, "applied": {"u": 1}},
          {"type": "closed_loop", "controller": {"system": LATE, "steps": 10}, "duration": 6},
          {"type": "train", "system": LATE, "dataset": {"u": [0, 1, 1, 0, 0, 0], "y": [0, 0, 0, 1, 2, 1]},
           "model": {"kind": "parametric", "fit": {"dead": {}}}}]
STEPPED = [{"type": "plan", "system": system, "steps": 6, "trials": 2} for system in (THRUSTERS, GENERATOR)] + [
    {"type": "closed_loop", "controller": {"system": THRUSTERS, "steps": 4}}, {"type": "sample", "system": THRUSTERS}]
DESIGNS = [*({"type": "plan", "system": system, "steps": 4, "sensitivities": True} for system in (COAST, WAVE, SMOOTH)),
           {"type": "plan", "system": MOTOR, "guess": {"parameters": {"gain": 3}}, "starts": 2},
           *({"type": "closed_loop", "controller": {"system": system, "steps": 4}, "plant": {"initial": {"x": 1}}}
             for system in (WAVE, SMOOTH)),
           {"type": "train", "system": DOSE, "dataset": {"t": [0.5, 1, 2], "c": [3, 2, 1]},
            "model": {"kind": "parametric", "fit": {"V": {}}}}]
STAIRS = HILLS | {"dynamics": {"x": "v + day(t)", "v": "if(0 < x < 2, u, map(x, t)) - held(v) - mod(line(x), 2)"},
                  "constraints": ["-g <= clamp(v, -1, 1) <= 2"]}
SWITCHED = [{"type": "plan", "system": system, "steps": 4} for system in (HILLS, BLOCK, STAIRS)] + [
    {"type": "simulate", "system": STAIRS, "controls": {"u": 1}},
    {"type": "closed_loop", "controller": {"system": BLOCK, "steps": 4}}]
FULL_NETWORK = NETWORK | {
    "layers": [{"weights": [[1, 2], [3, -1]], "bias": [0, 1], "activation": "tanh"}, {"weights": [[1, 2]]}],
    "input_offset": [0, 1], "input_scale": [1, 2], "output_offset": [0], "output_scale": [2], "asinh_scale": [1],
    "data_min": [0, 0], "data_max": [1, 1], "guess": [[0, 1], [1, 1]], "metadata": {"by": ["Ada"]}, "inputs": []}


def samples_of(schema):
    """Plain values that a field may have."""
    schema = CONTRACT.resolve(schema)
    if not isinstance(schema, dict):
        return []
    by_type = {"boolean": [True], "integer": [2], "number": [0.25], "string": ["x"]}
    own = schema.get("enum", by_type.get(str(schema.get("type")), []))
    return own + [value for branch in schema.get("anyOf", []) for value in samples_of(branch)]


def variations(path, bodies):
    """The bodies, and one more for each plain value of each field that their objects can have."""
    request = CONTRACT.operation("POST", path)["requestBody"]["content"]["application/json"]["schema"]
    yield from bodies
    seen = set()
    for body in bodies:
        for schema, keys, _ in CONTRACT.objects(request, body):
            if id(schema) not in seen:
                seen.add(id(schema))
                yield from (altered(body, keys, {field: value})
                            for field, rules in schema["properties"].items() for value in samples_of(rules))


def requests():
    discrete = TRACKER | {"time": "discrete", "horizon": 4, "definitions": {"gap": "x - goal"},
                          "terminal_cost": "gap^2", "terminal_constraints": ["abs(gap) <= 1"]}
    plans = [{"type": "plan", "system": system, "steps": 4} for system in (REGULATOR, discrete, *SYSTEMS)
             if len(json.dumps(system)) < LONGEST_SYSTEM]
    yield from variations("/v1/jobs", SWITCHED)
    yield from variations("/v1/jobs", plans[:1] + JOBS + GRIDS + STIFF + STEPPED + DELAYS + PHASED + DESIGNS
                          + plans[1:])
    controllers = variations("/v1/controllers", [CONTROLLER, UNEVEN_CONTROLLER, WINDOWED_CONTROLLER])
    yield from ({"controller": body, "steps": STEPS} for body in controllers)


def expressions():
    for system in SYSTEMS:
        yield from [*system["dynamics"].values(), *system.get("definitions", {}).values()]
        yield from (text for text in system.get("constraints", []) if isinstance(text, str))


def datasets():
    stamps = re.search(r"\| dates \|(.*)", (ROOT / "docs" / "files.md").read_text())[1]
    yield from (f"t;x;u\n{date} 10:00:01.5+01:00;1;2\n{date} 1:02 PM;2;3" for date in re.findall("`(.*?)`", stamps))
    yield from (text for text, *_ in [*LOGGERS.values(), *SPLIT_STAMPS])
    yield from (text[:300].rsplit("\n", 1)[0].replace("y", "x") for text, _ in LAYOUTS.values())
    yield from [*FORMS.values(), tank_log(0.2)[:300], DATA, {"data": DATA | {"note": ["a", None, 1]}, "name": "rig"}]


def models():
    return variations("/v1/models", [FULL_NETWORK, NETWORK, {"kind": "parametric", "parameters": {"gain": 2}}])


def literals(*sources):
    """The short strings in some C files."""
    text = "".join(file.read_text() for source in sources for file in sorted(ROOT.glob(source)))
    words = re.findall(r'"((?:[^"\\\n]|\\.)*)"', re.sub("#include.*", "", text))
    return {word.encode().decode("unicode_escape") for word in words if 0 < len(word) < 24 and "%" not in word}


TARGETS = {
    "expressions": (expressions, ["solver/parse/parse.c"]),
    "requests": (requests, ["server/api/*.[ch]", "solver/parse/parse.c"]),
    "datasets": (datasets, ["server/format/[chst]*.c", "server/api/dataset.c"]),
    "models": (models, ["server/api/model.c", "solver/network/network.c"]),
}


def write(folder):
    for target, (seeds, sources) in TARGETS.items():
        (folder / target).mkdir(parents=True)
        for number, seed in enumerate(seeds()):
            (folder / target / f"{number:03}").write_text(seed if isinstance(seed, str) else json.dumps(seed))
        escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in sorted(literals(*sources)))
        (folder / f"{target}.dict").write_text("".join(f'"{word}"\n' for word in escaped))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
