"""Draws the gallery's plots. With a daemon running: python3 examples/gallery/draw.py docs/images/gallery"""
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import pyplot
from PIL import Image

import costate

# By request: what to draw against time, with its label.
PANELS = {
    "climb": {"h": "height, ft", "Mach": "Mach", "gam": "climb angle, rad", "al": "angle of attack, rad"},
    "launcher": {"h": "height, m", "m": "mass, kg", "pressure": "dynamic pressure, Pa", "pitch": "pitch, rad"},
    "reactor": {"Cb": "product, mol/l", "TR": "temperature, °C", "F": "feed, 1/h", "Q": "cooling, kJ/h"},
    "house": {"price": "price, ct/kWh", "on": "compressor", "air": "air, °C", "walls": "walls, °C"},
    "battery": {"price": "price, ct/kWh", "c": "charging, 1/h", "soc": "state of charge"},
}
TIME_UNITS = {"climb": "s", "launcher": "s", "reactor": "h", "house": "h", "battery": "h"}


def draw_series(name: str, request: dict[str, Any], result: Any) -> None:
    labels = PANELS[name]
    columns = 2 if len(labels) == 4 else 1
    _, grid = pyplot.subplots(len(labels) // columns, columns, sharex=True, squeeze=False, figsize=(9, 4),
                              layout="constrained")
    panels = dict(zip(labels, grid.T.flat))
    result.plot(panels)
    for key, panel in panels.items():
        if series := request.get("inputs", {}).get(key):
            panel.stairs(series["values"], [*series["time"], result.time[-1]], baseline=None, color="C1")
        for phase in result.get("phases", [])[1:]:
            panel.axvline(phase["start"], color="0.6", linewidth=0.6)
        panel.set(ylabel=labels[key], xlim=(0, result.time[-1]))
        panel.spines[["top", "right"]].set_visible(False)
    for panel in grid[-1]:
        panel.set_xlabel(f"time, {TIME_UNITS[name]}")


def draw_lap(plan: Any) -> None:
    """Places are complex numbers. The middle of the track follows from its curvature."""
    def integral(values: Any) -> Any:
        return np.concatenate([[0], np.cumsum((values[1:] + values[:-1]) / 2 * np.diff(plan.time))])

    direction = np.exp(1j * integral(plan.outputs["curvature"]))
    middle = integral(direction)
    figure, panel = pyplot.subplots(figsize=(9, 4.6), layout="constrained")
    for edge in (middle + side * 1j * direction for side in (-5, 5)):
        panel.plot(edge.real, edge.imag, color="0.5", linewidth=0.8)
    line = middle + 1j * direction * plan.states["offset"]
    figure.colorbar(panel.scatter(line.real, line.imag, 9, plan.states["speed"]), label="speed, m/s")
    panel.annotate("", (60, -20), (20, -20), arrowprops={"arrowstyle": "->"})
    panel.set(aspect="equal", xlabel="m", ylabel="m", ylim=(-35, None))


def main(folder: Path) -> None:
    client = costate.Client()
    for name in [*PANELS, "lap"]:
        request = json.loads(Path(__file__).with_name(f"{name}.json").read_text())
        result = client.closed_loop(**request) if "controller" in request else client.plan(**request)
        if name == "lap":
            draw_lap(result)
        else:
            draw_series(name, request, result)
        path = folder / f"{name}.png"
        pyplot.savefig(path, dpi=90)
        Image.open(path).convert("RGB").quantize(64, Image.Quantize.FASTOCTREE).save(path, optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
