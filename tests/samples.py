"""Small documents whose answers are known in closed form."""
import io
import math
import zipfile
from typing import Any

Json = dict[str, Any]

# From 0 to 1 in one second with the least effort: u = 1 throughout, at a cost of 1.
SLIDER: Json = {
    "name": "slider",
    "states": [{"name": "x", "initial": 0, "final": 1}],
    "controls": [{"name": "u"}],
    "parameters": {"gain": 1},
    "inputs": {"wind": 0},
    "dynamics": {"x": "gain*u + wind"},
    "outputs": {"twice": "2*x"},
    "running_cost": "u^2",
    "horizon": 1,
}

TANK: Json = {
    "name": "tank",
    "states": [{"name": "level", "initial": 1}],
    "controls": [{"name": "feed", "min": 0, "max": 2}],
    "parameters": {"leak": 0.2},
    "dynamics": {"level": "feed - leak*level"},
    "running_cost": "(level - 2)^2 + feed^2",
    "horizon": 4,
}
FIT_LEAK: Json = {"type": "train", "system": TANK, "model": {"kind": "parametric", "fit": {"leak": {"min": 0}}}}

# Steers x to the goal. With so cheap a control, it gets there within a few steps.
TRACKER: Json = {
    "name": "tracker",
    "states": [{"name": "x", "initial": 0}],
    "controls": [{"name": "u", "min": -5, "max": 5}],
    "parameters": {"goal": 1},
    "inputs": {"wind": 0},
    "dynamics": {"x": "u + wind"},
    "outputs": {"twice": "2*x"},
    "running_cost": "(x - goal)^2 + 0.01*(u + wind)^2",
    "horizon": 1,
}

# Work that goes on for minutes unless it is stopped.
ENDLESS: Json = {"type": "plan", "system": "rocket_landing", "steps": 2000, "substeps": 4, "starts": 256}
BOX: Json = {"states": [{"name": "x", "initial": 0}], "controls": [{"name": "u"}], "outputs": {"y": {"learned": True}},
             "running_cost": "(y - 12)^2 + 0.1*u^2", "horizon": 4}
LAG_MODEL: Json = {"kind": "linear", "states": ["x"], "controls": ["u"], "outputs": ["y"], "A": [[-1]], "B": [[2]],
                   "C": [[3]], "D": [[0.5]], "operating_point": {"u": 1, "y": 10}}


def linear_network(gain: float) -> Json:
    """A network for SLIDER: dx/dt = gain*u."""
    return {"kind": "neural", "states": ["x"], "controls": ["u"], "layers": [{"weights": [[0, gain]], "bias": [0]}]}


def tank_log(leak: float) -> str:
    """Two exact runs of TANK, as CSV."""
    lines = ["trajectory,t,feed,level,operator"]
    for label, level in (("morning", 1.0), ("evening", 3.0)):
        for k in range(20):
            feed = k % 5 / 2
            lines.append(f"{label},{k / 4},{feed},{level},Ada")
            level = feed / leak + (level - feed / leak) * math.exp(-leak / 4)
    return "\n".join(lines)


def workbook() -> bytes:
    book = io.BytesIO()
    with zipfile.ZipFile(book, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("[Content_Types].xml", "_rels/.rels", "xl/workbook.xml", "xl/worksheets/sheet1.xml"):
            archive.writestr(name, "<empty/>")
    return book.getvalue()
