"""The systems that the benchmarks use, and seeded variations of them."""
import copy
import json
import random
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

System = dict[str, Any]

ROOT = Path(__file__).resolve().parent.parent
FOLDERS = (ROOT / "server" / "catalog", ROOT / "bench" / "problems")
NAME = re.compile(r"(?<![\w.])[A-Za-z_]\w*")


def load_all() -> dict[str, System]:
    return {path.stem: json.loads(path.read_text()) for folder in FOLDERS for path in sorted(folder.glob("*.json"))}


def load_plain() -> dict[str, System]:
    """Those without the features that the variations below cannot convert to other units."""
    features = {"tables", "phases", "periodic", "values", "penalty", "move_penalty"}
    return {name: system for name, system in load_all().items()
            if not any(features & set(item) for item in [system, *system["states"], *system["controls"]])}


def perturbed(original: System, rng: random.Random) -> System:
    """Start state, parameters and horizon, each moved by up to 10 or 20%. The result may be infeasible."""
    system = copy.deepcopy(original)
    for state in system["states"]:
        if "initial" in state:
            low, high = state.get("min", -float("inf")), state.get("max", float("inf"))
            size = abs(state["initial"]) or 0.1 * min(high - low, 1)
            state["initial"] = min(high, max(low, state["initial"] + rng.uniform(-0.1, 0.1) * size))
    system["parameters"] = {name: value * rng.uniform(0.9, 1.1) for name, value in system.get("parameters", {}).items()}
    factor, horizon = rng.uniform(0.8, 1.2), system["horizon"]
    if isinstance(horizon, dict):
        horizon["guess"] *= factor
    else:
        system["horizon"] = round(horizon * factor) if system.get("time") == "discrete" else horizon * factor
    return system


@dataclass
class Units:
    """A variable's number is its `origin` plus its `factor` times the original's. Time is `t`."""
    factors: dict[str, float]
    origins: dict[str, float]
    cost: float


def in_other_units(original: System, rng: random.Random) -> tuple[System, Units]:
    """The same problem with each state, control and constraint, the time and the cost in units of their own, so that
    their numbers are 1e-3 to 1e6 times as large. Half of the states that start away from 0 count from an origin up to
    10,000 times as far away."""
    def factor() -> float:
        return float(10 ** rng.uniform(-3, 6))

    system = copy.deepcopy(original)
    discrete = system.get("time") == "discrete"
    factors = {item["name"]: factor() for item in system["states"] + system["controls"]}
    cost, clock = factor(), 1.0 if discrete else factor()
    factors["t"] = clock
    origins = dict.fromkeys(factors, 0.0)
    for state in system["states"]:
        far = rng.choice([-1, 0, 0, 1]) * 10 ** rng.uniform(0, 4)
        origins[state["name"]] = far * factors[state["name"]] * state.get("initial", 0)

    def original_value(name: str) -> str:
        return f"(({name} - {origins[name]!r})/{factors[name]!r})" if name in factors else name

    def convert(text: str, times: float = 1.0) -> str:
        return f"{times!r}*({NAME.sub(lambda name: original_value(name[0]), text)})"

    def convert_constraint(text: str) -> str:
        left, sign, right = re.split("([<>=]=)", text)
        times = factor()
        return convert(left, times) + sign + convert(right, times)

    for item in system["states"] + system["controls"]:
        for key in item.keys() - {"name"}:
            item[key] = (origins[item["name"]] + factors[item["name"]] * np.array(item[key])).tolist()
    horizon = system["horizon"]
    system["horizon"] = {k: v * clock for k, v in horizon.items()} if isinstance(horizon, dict) else horizon * clock
    system["definitions"] = {name: convert(text) for name, text in system.get("definitions", {}).items()}
    system["dynamics"] = {name: convert(text, factors[name] / clock) for name, text in system["dynamics"].items()}
    for name, origin in origins.items() if discrete else ():
        if name in system["dynamics"]:
            system["dynamics"][name] += f" + {origin!r}"
    system["running_cost"] = convert(system.get("running_cost", "0"), cost / clock)
    system["terminal_cost"] = convert(system.get("terminal_cost", "0"), cost)
    for key in ("constraints", "terminal_constraints"):
        system[key] = [convert_constraint(text) for text in system.get(key, [])]
    return system, Units(factors, origins, cost)


def starting_at(system: System, time: float) -> System:
    """The same problem on a clock that shows this at its start."""
    return dict(json.loads(re.sub(r"(?<![\w.])t\b", f"(t - {time!r})", json.dumps(system))))


def spring_chain(states: int) -> System:
    """Masses on hardening springs, with an actuator for every four: a problem of any size. With an odd number of
    states, the first actuator lags."""
    masses, lag = range(1, states // 2 + 1), states % 2
    pushed = list(masses)[::4]
    controls = [f"u{i}" for i in pushed] or ["u1"]

    def pull(i: int) -> str:
        stretch = f"({f'x{i + 1}' if i + 1 in masses else 0} - {f'x{i}' if i in masses else 0})"
        return f"({stretch} + 0.5*{stretch}^3)"

    def push(i: int) -> str:
        return "a" if i == 1 and lag else f"u{i}" if i in pushed else "0"

    rng = random.Random(states)
    items = [{"name": f"x{i}", "initial": round(rng.uniform(-0.7, 0.7), 2), "min": -1.5, "max": 1.5} for i in masses]
    items += [{"name": f"v{i}", "initial": 0} for i in masses] + [{"name": "a", "initial": 1}] * lag
    dynamics = {f"x{i}": f"v{i}" for i in masses}
    dynamics |= {f"v{i}": f"{pull(i)} - {pull(i - 1)} - 0.05*v{i} + {push(i)}" for i in masses}
    dynamics |= {"a": "u1 - a - 0.5*a^3"} if lag else {}
    energy = " + ".join(f"{item['name']}^2" for item in items)
    return {"name": f"chain_{states}", "states": items,
            "controls": [{"name": name, "min": -1, "max": 1} for name in controls], "dynamics": dynamics,
            "running_cost": f"{energy} + 0.1*({' + '.join(f'{name}^2' for name in controls)})",
            "terminal_cost": energy, "horizon": 10}


def rod(cells: int) -> System:
    """Heated at one end from cold, and to be brought to a temperature of 1."""
    flows = [" + ".join(f"T{j} - T{i}" for j in (i - 1, i + 1) if 0 <= j < cells) for i in range(cells)]
    return {"name": f"rod_{cells}", "horizon": 1, "controls": [{"name": "u", "min": 0, "max": 5}],
            "states": [{"name": f"T{i}", "initial": 0} | ({} if i else {"max": 1.2}) for i in range(cells)],
            "dynamics": {f"T{i}": f"{cells ** 2}*({flow})" + ("" if i else f" + {cells}*u")
                         for i, flow in enumerate(flows)},
            "running_cost": f"({' + '.join(f'(T{i} - 1)^2' for i in range(cells))})/{cells} + 0.001*u^2"}
