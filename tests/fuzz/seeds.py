"""Writes each fuzz target's seeds and dictionary into a folder, from the catalogue, the schemas and the API tests."""
import json
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "tests"), str(ROOT / "tests" / "api")]
from harness import Daemon  # noqa: E402
from samples import BOX, LAG_MODEL, TANK, TRACKER, tank_log  # noqa: E402
from test_datasets import DATA, FORMS  # noqa: E402
from test_delays import lag  # noqa: E402
from test_design import COAST, DOSE, MOTOR, SMOOTH, WAVE  # noqa: E402
from test_log_layouts import LAYOUTS  # noqa: E402
from test_logger_files import LOGGERS, SPLIT_STAMPS  # noqa: E402
from test_phases import KICKED, ball  # noqa: E402
from test_schemas import CONTROLLER, FIT, HYBRID, JOBS, NETWORK, REGULATOR, RUN, altered  # noqa: E402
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
         {"measurements": {"x": 0.1}, "applied": {"u": 1}, "time": 0.35, "deadline_ms": 50},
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
KEPT = {"id": "m", "system": "tank",
        "hold": {"u": "linear"}, "columns": {"u": "Power (W)"}, "datasets": ["d"], "metadata": [1],
        "fit": {"status": "converged", "rows": 9, "fit_percent": {"x": 90}},
        "noise": {"measurement": {"x": 0.1}, "process": {"x": 0.2}, "correlation": [[1]]}}
FULL_LINEAR = LAG_MODEL | KEPT | {
    "system": BOX, "inputs": [], "dead_times": {"u": 0.5},
    "offset": [0.1], "data_min": [0, 0], "data_max": [1, 2],
    "uncertainty": {"weights": 6, "directions": "AACAPQ" + "A" * 26}}
OUTPUT_NETWORK = KEPT | {"kind": "neural", "states": ["x"], "controls": ["u"], "outputs": ["y"], "dead_times": {"u": 1},
                         "layers": [{"weights": [[-1, 1], [2, 0]]}],
                         "uncertainty": {"weights": 6, "directions": "AACAPQ" + "A" * 26}}
FULL_TERMS = KEPT | {
    "kind": "parametric", "parameters": {"leak": 0.2}, "noise": {"measurement": {"level": 0.1}}, "hold": "zero",
    "columns": {}, "uncertainty": {"names": ["leak", "f[4]", "g[1]"], "min": [0, None, None], "max": [1, None, None],
                                   "covariance": [[0.01, 0, 0], [0, 0.01, 0], [0, 0, 0.01]]},
    "functions": {"f": {"layers": [{"weights": [[3]], "activation": "tanh"}, {"weights": [[0.8]]}], "linear": [[0.3]],
                        "input_offset": [1], "input_scale": [2], "output_offset": [0], "output_scale": [0.5],
                        "data_min": [0], "data_max": [3]}},
    "tables": {"g": {"axes": [[0, 1, 3]], "values": [0, 0.1, 0], "periodic": True, "data_min": [0], "data_max": [2]}}}
MODELS = [FULL_NETWORK, NETWORK, OUTPUT_NETWORK, FULL_LINEAR, FULL_TERMS,
          {"kind": "parametric", "parameters": {"gain": 2}}]
LEARNED = [{"type": "curve", "model": FULL_TERMS, "function": "g", "axes": [[0, 1, 9]]},
           {"type": "plan", "system": HYBRID, "model": FULL_TERMS, "steps": 4, "scenarios": 3},
           {"type": "closed_loop", "controller": {"system": BOX, "model": FULL_LINEAR, "steps": 4}},
           {"type": "predict", "system": BOX, "model": OUTPUT_NETWORK, "bands": {"level": 0.5, "draws": 4},
            "dataset": {"t": RUN["t"], "Power (W)": RUN["feed"], "y": RUN["level"]}}]
SETTINGS = {"initial": {"x": 0.5}, "parameters": {"goal": 2}, "inputs": {"wind": 0.1}}
TARGET = {"final": {"x": 1}, "final_penalty": {"x": 10}}
RESTORED_CONTROLLER = SETTINGS | TARGET | {
    "id": "c", "system": TRACKER, "steps": 4, "scenarios": [{}, {"inputs": {"wind": 1}}],
    "estimator": {"measurement_noise": {"x": 0.1}, "process_noise": {"x": 0.2}},
    "changes": {"parameters": {"goal": [1, 2]}, "inputs": {"wind": RAMP}, "bounds": {"x": {"max": [3, 4]}},
                "final": {"x": None}, "since": {"goal": 0.1, "x.max": 0}}}
CONTROLLERS = [CONTROLLER, UNEVEN_CONTROLLER, WINDOWED_CONTROLLER, RESTORED_CONTROLLER]
OVERRIDES = [SETTINGS | TARGET | {"type": "plan", "system": TRACKER | {"id": "tracker"}, "steps": 2,
                                  "loss_gradient": {"states": {"x": 1}, "parameters": {}}},
             {"type": "plan", "system": TRACKER, "steps": 2, "scenarios": [{}, {"inputs": {"wind": 1}}],
              "guess": {"scenarios": [{"states": {"x": [0, 1]}}, {"controls": {"u": [1, 1]}}]}},
             SETTINGS | {"type": "sample", "system": TRACKER, "steps": 4},
             SETTINGS | {"type": "simulate", "controls": {"u": 1}, "phases": [{"name": "a", "duration": 2}],
                         "system": {name: value for name, value in TRACKER.items() if name != "horizon"} | {"phases": [
                             {"name": "a", "duration": 1, "dynamics": {"x": "-u"}, "running_cost": "u^2",
                              "constraints": ["x <= 2"], "bounds": {"u": {"min": -1}}}]}},
             {"type": "vector_field", "system": TRACKER, "grid": {"u": [0, 1]}, "parameters": {"goal": 2},
              "inputs": {"wind": 1}},
             {"type": "closed_loop", "controller": {"system": TRACKER, "steps": 4},
              "plant": SETTINGS | {"noise": {"x": 0.1}, "process_noise": {"x": 0.1}}},
             {"type": "train", "system": TRACKER, "model": {"kind": "parametric", "fit": {"wind": {}}},
              "explore": {"trajectories": 5, "plant": SETTINGS}}]
SITTINGS = {"t": [*range(12), *range(200, 206)], "u": [0, 1, 1] * 6, "level": [k * k % 7 for k in range(18)]}
LONG_LOG = {"t": [0, 0, 1, 1, 2, 2], "name": ["In", "level"] * 3, "value": [1, 1, 0, 1.7, 1, 1.4]}
LOGS = [{"type": "train", "system": TANK, "dataset": [LONG_LOG, LONG_LOG], "columns": {"feed": "In"}, "model": FIT,
         "hold": {"feed": "linear"}, "noise": {"level": 0.1}},
        {"type": "predict", "system": TANK, "dataset": SITTINGS, "columns": {"feed": "u"}, "hold": "linear"},
        {"type": "train", "dataset": SITTINGS | {"Air (°C)": [0, 1] * 9}, "controls": ["u"], "inputs": ["Air (°C)"],
         "measured": ["level"], "model": {"kind": "linear"}}]
BATCHES = [{"request": JOBS[5], "sweep": {"steps": [2, 3], "controls": {"u": [1, 2]}}},
           {"request": JOBS[5], "cases": [{"steps": None}, {"controls": {"u": [1, 2]}, "steps": 2}]}]
QUESTION = {"state": {"x": 0.5}, "time": 0.2}
DATASETS = [DATA, {"data": DATA | {"note": ["a", None, 1]}, "name": "rig"},
            {"id": "d", "description": "a rig", "rows": 2, "columns": ["t", "x", "u", "note"], "units": {"x": "m"},
             "origins": {"t": "2024-03-09 22:00"}, "words": {"x": "line 3 has 'off'"}, "not_numeric": {"note": "text"},
             "data": {"t": [0, 60], "x": [1, None], "u": [0, 1], "note": ["a", "b"]}}]
# For each of an upload's options, a file that it settles. fuzz_datasets.c takes them in this order.
AMBIGUOUS = {"decimal": "t;x;u\n0;1,234;1\n1;2,345;0",
             "dates": "t,date,x,u\n45360.75,01/02/03,1,1\n45360.76,02/02/03,2,0",
             "clock": "t,date,x,u\n0:00,2024-03-09,1,1\n25:30,2024-03-10,2,0"}


def samples_of(schema):
    """Plain values that a field may have."""
    schema = CONTRACT.resolve(schema)
    if not isinstance(schema, dict):
        return []
    by_type = {"boolean": [True], "integer": [2], "number": [0.25], "string": ["x"]}
    own = schema.get("enum", by_type.get(str(schema.get("type")), []))
    return own + [value for branch in schema.get("anyOf", []) for value in samples_of(branch)]


def request_schema(path):
    return CONTRACT.operation("POST", path)["requestBody"]["content"]["application/json"]["schema"]


def variations(path, bodies):
    """The bodies, and one more for each plain value of each field that their objects can have."""
    yield from bodies
    seen = set()
    for body in bodies:
        for schema, keys, _ in CONTRACT.objects(request_schema(path), body):
            if id(schema) not in seen:
                seen.add(id(schema))
                yield from (altered(body, keys, {field: value})
                            for field, rules in schema["properties"].items() for value in samples_of(rules))


def jobs():
    discrete = TRACKER | {"time": "discrete", "horizon": 4, "definitions": {"gap": "x - goal"},
                          "terminal_cost": "gap^2", "terminal_constraints": ["abs(gap) <= 1"]}
    plans = [{"type": "plan", "system": system, "steps": 4} for system in (REGULATOR, discrete, *SYSTEMS)
             if len(json.dumps(system)) < LONGEST_SYSTEM]
    return (plans[:1] + JOBS + GRIDS + STIFF + STEPPED + DELAYS + PHASED + DESIGNS + LEARNED + OVERRIDES + LOGS
            + plans[1:])


def requests():
    yield from variations("/v1/jobs", SWITCHED)
    yield from variations("/v1/jobs", jobs())
    yield from ({"controller": body, "steps": STEPS} for body in variations("/v1/controllers", CONTROLLERS))
    yield from [*BATCHES, QUESTION]


def expressions():
    for system in SYSTEMS:
        yield from [*system["dynamics"].values(), *system.get("definitions", {}).values()]
        yield from (text for text in system.get("constraints", []) if isinstance(text, str))


def datasets():
    stamps = re.search(r"\| dates \|(.*)", (ROOT / "docs" / "files.md").read_text())[1]
    yield from (f"t;x;u\n{date} 10:00:01.5+01:00;1;2\n{date} 1:02 PM;2;3" for date in re.findall("`(.*?)`", stamps))
    yield from (text for text, *_ in [*LOGGERS.values(), *SPLIT_STAMPS])
    yield from (text[:300].rsplit("\n", 1)[0].replace("y", "x") for text, _ in LAYOUTS.values())
    yield from [*FORMS.values(), tank_log(0.2)[:300], *DATASETS, "t (mm:ss),x,u\n0:00,1,1\n0:30,2,0"]
    for option, text in AMBIGUOUS.items():
        for choice in range(len(CONTRACT.description["components"]["parameters"][option]["schema"]["enum"]) + 1):
            yield "?" + "".join(str(choice if other == option else 0) for other in AMBIGUOUS) + text


def models():
    return variations("/v1/models", MODELS)


def literals(*sources):
    """The short strings in some C files, and the words of those that are lists."""
    text = "".join(file.read_text() for source in sources for file in sorted(ROOT.glob(source)))
    text = re.sub(r"\\u(\w{4})", lambda code: chr(int(code[1], 16)), text)
    words = re.findall(r'"((?:[^"\\\n]|\\.)*)"', re.sub("#include.*", "", text))
    words += [word for line in words if not re.search(r"[%,;\\]", line) for word in line.split()]
    return {word.encode().decode("unicode_escape").encode("latin-1")
            for word in words if 0 < len(word) < 24 and "%" not in word}


TARGETS = {
    "expressions": (expressions, ["solver/parse/parse.c"]),
    "requests": (requests, ["server/api/*.[ch]", "solver/parse/parse.c"]),
    "datasets": (datasets, ["server/format/[chist]*.c", "server/api/dataset.c", "server/api/long_format.c"]),
    "models": (models, [f"server/api/{name}.[ch]" for name in (
        "*model*", "library", "layers", "functions", "table", "uncertainty", "review")] + ["solver/network/network.c"]),
}


def write(folder):
    for target, (seeds, sources) in TARGETS.items():
        (folder / target).mkdir(parents=True)
        for number, seed in enumerate(seeds()):
            (folder / target / f"{number:03}").write_text(seed if isinstance(seed, str) else json.dumps(seed))
        escaped = ("".join(f"\\x{byte:02x}" for byte in word) for word in sorted(literals(*sources)))
        (folder / f"{target}.dict").write_text("".join(f'"{word}"\n' for word in escaped))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
