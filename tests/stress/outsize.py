"""Systems, models and data at the sizes of docs/limits.md, many of them with derivatives that swell."""
import math
import random
from typing import Any

Document = dict[str, Any]


def chain(states: int, controls: int = 1, reach: int = 1) -> Document:
    """A stable system in which each state is driven by the `reach` before it, all in one nonlinear term."""
    def neighbours(i: int) -> str:
        return " + ".join(f"{1 + (3 * i + j) % 7}*x{(i - j) % states}" for j in range(1, reach + 1))
    return {"states": [{"name": f"x{i}", "initial": 1} for i in range(states)],
            "controls": [{"name": f"u{i}", "min": -1, "max": 1} for i in range(controls)],
            "parameters": {"rate": 1},
            "dynamics": {f"x{i}": f"u{i % controls} - rate*x{i} + 0.1*sin(({neighbours(i)})/{4 * reach})"
                         for i in range(states)},
            "running_cost": " + ".join([f"x{i}^2" for i in range(states)] + [f"u{i}^2" for i in range(controls)]),
            "horizon": 1}


def names(system: Document, field: str) -> list[str]:
    return [variable["name"] for variable in system[field]]


def with_term(system: Document, term: str, **more: Document) -> Document:
    """The term, which is bounded, joins the first state's rate."""
    merged = {field: system.get(field, {}) | items for field, items in more.items()}
    return system | merged | {"dynamics": system["dynamics"] | {"x0": f"{system['dynamics']['x0']} + 0.01*({term})"}}


def with_product(system: Document, factors: int) -> Document:
    x = names(system, "states")
    return with_term(system, "*".join(f"cos({x[i % len(x)]}/{i + 2})" for i in range(factors)))


def with_nesting(system: Document, depth: int) -> Document:
    x = names(system, "states")
    return with_term(system, "".join(f"sin({x[i % len(x)]}*" for i in range(depth)) + "1" + ")" * depth)


def with_definitions(system: Document, count: int, terms: int = 1) -> Document:
    """Each uses the two before it, so that the last would be exponentially long if it were written out."""
    x = names(system, "states")

    def define(i: int) -> str:
        own = " + ".join(f"sin({x[(i + j) % len(x)]} + {i * terms + j})" for j in range(terms))
        return own if i < 2 else f"sin(d{i - 1})*cos(d{i - 2})/2 + ({own})/{terms}"
    return with_term(system, f"d{count - 1}", definitions={f"d{i}": define(i) for i in reversed(range(count))})


def with_parameters(system: Document, count: int) -> Document:
    x = names(system, "states")
    return with_term(system, "sin(" + " + ".join(f"p{i}*{x[i % len(x)]}" for i in range(count)) + ")",
                     parameters={f"p{i}": 1 / count for i in range(count)})


def with_constraints(system: Document, count: int) -> Document:
    """They share what the first state's rate has, and none is active."""
    x = names(system, "states")
    shared = list(system.get("definitions", {"x0": ""}))[0]
    texts = [f"{x[i % len(x)]}*sin({shared} + {i}) <= 9" for i in range(count)]
    return system | {"constraints": texts, "terminal_constraints": texts}


def with_kinks(system: Document, count: int) -> Document:
    kinks = " + ".join(f"rate*abs(u0 - {i / count:.4f})" for i in range(count))
    return system | {"running_cost": f"{system['running_cost']} + ({kinks})/{count}"}


def with_outputs(system: Document, count: int) -> Document:
    shared = list(system.get("definitions", {"x0": ""}))[0]
    return system | {"outputs": {f"y{i}": f"sin({shared} + {i})" for i in range(count)}}


def network(system: Document, hidden: list[int], gain: float = 0.1) -> Document:
    chance = random.Random(0)
    states, controls = names(system, "states"), names(system, "controls")
    widths = [len(states) + len(controls), *hidden, len(states)]
    layers = [{"weights": [[round(chance.gauss(0, gain), 3) for _ in range(inputs)] for _ in range(outputs)],
               "activation": "tanh"} for inputs, outputs in zip(widths, widths[1:])]
    return {"kind": "neural", "states": states, "controls": controls, "layers": layers}


def dataset(system: Document, rows: int, runs: int = 1, measured: int = 128, unused: int = 0) -> Document:
    """Decaying states, of which the first so many are measured."""
    length = max(2, rows // runs)
    ages = [0.01 * (row % length) for row in range(length * runs)]
    decay = [round(math.exp(-age), 3) for age in ages]
    return ({"trajectory": [row // length for row in range(len(ages))], "t": [round(age, 2) for age in ages]}
            | {name: decay for name in names(system, "states")[:measured]}
            | {name: [0] * len(ages) for name in names(system, "controls")}
            | {f"spare_column_{i}": [0] * len(ages) for i in range(unused)})
