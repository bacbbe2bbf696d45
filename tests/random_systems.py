"""Seeded small systems whose limits bind, and a replay of a plan that owes nothing to the solver."""
import math
import random
from dataclasses import dataclass

from samples import Json


@dataclass
class Case:
    system: Json
    margin: str  # of its limit, as a fraction of what matters to it


def pendulum(draw, pick):
    limit = pick(["x <= 1.3", f"x <= 1.4 + 0.2*sin({draw(0.5, 2)}*t)", "v^2 <= 0.5", "x + 0.5*u <= 2",
                  "exp(x) + v^2 <= 4.5"])
    force = f"u - {draw(0, 1)}*sin(x) - {draw(0, 1)}*v + {draw(0, 0.5)}*sin({draw(0.3, 3)}*t)"
    return Case({"states": [{"name": "x", "initial": draw(-1, 0.5)}, {"name": "v", "initial": draw(-0.5, 0.5)}],
                 "controls": [{"name": "u", "min": -draw(2, 4), "max": draw(2, 4)}],
                 "dynamics": {"x": "v", "v": force}, "constraints": [limit], "horizon": pick([2, 5, 10]),
                 "running_cost": f"(x - {draw(1.5, 3)})^2 + {pick([0.1, 1])}*u^2"},
                "(({1}) - ({0}))/2".format(*limit.split("<=")))


def obstacle(draw, pick):
    length = pick([10, 1000])
    radius = length * pick([0.02, 0.15])
    squared = f"((x - {length * draw(0.3, 0.7)})^2 + (y + {radius * draw(0.2, 0.6)})^2)"
    limit = pick([f"{squared} >= {radius ** 2}", f"sqrt({squared}) - {radius} >= 0",
                  f"1e4*{radius ** 2}/{squared} <= 1e4", f"log({squared}) >= {math.log(radius ** 2)}"])
    return Case({"states": [{"name": "x", "initial": 0, "final": length}, {"name": "y", "initial": 0, "final": 0}],
                 "controls": [{"name": "a"}, {"name": "b"}], "dynamics": {"x": "a", "y": f"b - {draw(0, 0.1)}*y"},
                 "constraints": [limit], "running_cost": "a^2 + b^2", "horizon": pick([2, 20])},
                f"sqrt({squared})/{radius} - 1")


def heating(draw, pick):
    outside = f"8 + 8*cos(2*pi*t/{pick([3, 10, 24])})"
    return Case({"states": [{"name": "T", "initial": 20, "min": 18}, {"name": "W", "initial": 20}],
                 "controls": [{"name": "u", "min": 0, "max": draw(6, 10)}],
                 "dynamics": {"T": "(W - T)/2 + u", "W": f"(T - W)/4 + ({outside} - W)/{draw(2, 8)}"},
                 "running_cost": f"u + {pick([0.02, 0.2])}*u^2", "horizon": pick([20, 40])}, "(T - 18)/4")


def delivery(draw, pick):
    horizon = pick([2, 5, 20])
    top = draw(1.2, 1.4) / horizon
    return Case({"states": [{"name": "x", "initial": 0, "final": 1},
                            {"name": "v", "initial": 0, "final": 0, "max": top}],
                 "controls": [{"name": "u"}], "dynamics": {"x": "v", "v": f"u - {draw(0, 2)}*v*v"},
                 "running_cost": f"u^2 + {draw(0, 0.1)}*u*sin(t)", "horizon": horizon}, f"1 - v/{top}")


def random_case(seed):
    rng = random.Random(seed)
    kind = (pendulum, obstacle, heating, delivery)[seed % 4]
    case = kind(lambda low, high: round(rng.uniform(low, high), 3), rng.choice)
    case.system["name"] = f"case_{seed}"
    return case


def compiled(system, *expressions):
    names = ", ".join(item["name"] for item in system["states"] + system["controls"])
    return eval(f"lambda t, {names}: [{', '.join(expressions).replace('^', '**')}]", dict(vars(math)))


def control_at(plan, values, step, along):
    degree = ("zero", "linear", "quadratic").index(plan.get("hold", "zero"))
    if degree == 0:
        return values[step]
    first, middle, last = values[degree * step], values[degree * step + 1], values[degree * (step + 1)]
    bulge = 4 * along * (1 - along) * (middle - (first + last) / 2) if degree == 2 else 0
    return first + along * (last - first) + bulge


def least_margin(case, plan, samples=2000):
    """By the classical Runge-Kutta method, from each of the plan's nodes to the next."""
    system, times = case.system, plan["time"]
    field = compiled(system, *(system["dynamics"][item["name"]] for item in system["states"]))
    margin, parts, least = compiled(system, case.margin), max(samples // len(times), 8), math.inf
    for step, (start, end) in enumerate(zip(times, times[1:])):
        def at(function, part, x, rate=None, move=0):
            u = [control_at(plan, plan["controls"][item["name"]], step, part / parts) for item in system["controls"]]
            return function(start + part * h, *(a + move * h * b for a, b in zip(x, rate or x)), *u)

        x, h = [plan["states"][item["name"]][step] for item in system["states"]], (end - start) / parts
        for part in range(parts):
            least = min(least, *at(margin, part, x))
            k1 = at(field, part, x)
            k2 = at(field, part + 0.5, x, k1, 0.5)
            k3 = at(field, part + 0.5, x, k2, 0.5)
            k4 = at(field, part + 1, x, k3, 1)
            x = [a + h * (b + 2 * c + 2 * d + e) / 6 for a, b, c, d, e in zip(x, k1, k2, k3, k4)]
        least = min(least, *at(margin, parts, x))
    return least
