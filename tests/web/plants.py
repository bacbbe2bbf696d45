"""Systems and logs for the page's tests."""
import math
import random

DECAY = {"name": "decay", "states": [{"name": "x", "initial": 1}], "controls": [{"name": "u", "min": -1, "max": 1}],
         "parameters": {"k": 1}, "dynamics": {"x": "u - k*x"}, "running_cost": "x^2 + u^2", "horizon": 2}

DETOUR = {"name": "detour", "parameters": {"radius": 2}, "dynamics": {"x": "u", "y": "w"},
          "states": [{"name": "x", "initial": 0, "final": 10}, {"name": "y", "initial": 0, "final": 0, "guess": 1,
                                                                "max": 2.2}],
          "controls": [{"name": "u", "min": -2, "max": 2}, {"name": "w"}],
          "constraints": ["(x - 4)^2 + y^2 >= radius^2"], "running_cost": "u^2 + w^2", "horizon": 10}


def decay_log(header="t,u,x", rows=30, k=0.5):
    return header + "".join(f"\n{3 * i / rows},0,{math.exp(-3 * k * i / rows)}" for i in range(rows))


def oven_log(rows=240, seed=1):
    """A lag of 40 s behind a heater. The sensor gives a code in row 100."""
    draw, lines, temperature, power = random.Random(seed), ["Time [s];Heater [%];Probe [°C];Note"], 35.0, 0
    for row in range(rows):
        power = draw.choice([10, 40, 70]) if row % 15 == 0 else power
        lines.append(f"{4 * row};{power};{-999 if row == 99 else temperature + draw.gauss(0, 0.2):.2f};ok {row}")
        temperature += (20 + power / 2 - temperature) * (1 - math.exp(-0.1))
    return "\n".join(lines).replace(".", ",")


def newest(daemon, collection):
    item = daemon.get(f"/v1/{collection}")["items"][0]
    return daemon.get(f"/v1/{collection}/{item['id']}") | {"id": item["id"]}


def heights(points):
    return [point["y"] for point in points]
