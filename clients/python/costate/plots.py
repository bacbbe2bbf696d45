"""Drawing trajectories and reports. Only this module imports Matplotlib, and only drawing imports this module."""
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import pyplot

from .bounds import Bound, Bounds
from .wire import Array, Json

MAX_ROWS = 6
PARABOLA_POINTS = 16
BOUND_REACH = 5  # in spans of the curve; a view that took in a farther bound would flatten it


def draw(time: Array, curves: Mapping[str, Array], controls: Mapping[str, Array],
         axes: Mapping[str, Any] | None, style: Mapping[str, Any]) -> dict[str, Any]:
    panels = new_panels([*curves, *controls]) if axes is None else dict(axes)
    for name, values in {**curves, **controls}.items():
        if name not in panels:
            continue
        line = _as_held(time, values) if name in controls else (time, values)
        panels[name].plot(*line, **{"snap": False, **style})  # snapped to pixels, even steps look ragged
    return panels


def draw_goal(panels: Mapping[str, Any], time: Array, series: Mapping[str, Array], bounds: Bounds,
              setpoints: Mapping[str, Bound]) -> None:
    for name in series.keys() & panels.keys():
        for bound in bounds.get(name, ()):
            _draw_level(panels[name], bound, time, series[name], color="tab:red", linestyle="--")
        if name in setpoints:
            _draw_level(panels[name], setpoints[name], time, series[name], color="tab:green", linestyle="-.")


def draw_bands(panels: Mapping[str, Any], time: Array, bands: Mapping[str, Mapping[str, Mapping[str, Array]]]) -> None:
    """In the colour of each panel's latest curve. Bounds lie below the curves."""
    for band in bands.values():
        for name in band.keys() & panels.keys():
            color = max(reversed(panels[name].lines), key=pyplot.Line2D.get_zorder).get_color()
            panels[name].fill_between(time, band[name]["low"], band[name]["high"], color=color, alpha=0.2, linewidth=0)


def draw_curve(panel: Any, axes: list[Array], values: Array, errors: Array | None, style: Mapping[str, Any]) -> Any:
    panel = panel or pyplot.figure(layout="constrained").add_subplot()
    if len(axes) == 2:
        panel.figure.colorbar(panel.contourf(*axes, values.T, **style), ax=panel)
        return panel
    line, = panel.plot(axes[0], values, **style)
    if errors is not None:
        panel.fill_between(axes[0], values - 2 * errors, values + 2 * errors, color=line.get_color(), alpha=0.2,
                           linewidth=0)
    panel.grid(alpha=0.25)
    return panel


def draw_estimates(panels: Mapping[str, Any], time: Array, estimates: Mapping[str, Array]) -> None:
    for name in estimates.keys() & panels.keys():
        panels[name].plot(time, estimates[name], color="0.25", linestyle=":", linewidth=1, label="_estimate")


def shade(panels: Mapping[str, Any], time: Array, steps: list[bool]) -> None:
    """Marks those steps across the whole height of each panel."""
    edges = time[np.flatnonzero(np.diff([False, *steps, False]))]
    for panel in panels.values() if len(edges) else ():
        panel.fill_between(np.repeat(edges, 2), 0, np.tile([0, 1, 1, 0], len(edges) // 2), color="tab:red",
                           alpha=0.12, linewidth=0, transform=panel.get_xaxis_transform())


def draw_test(runs: Sequence[Json]) -> dict[str, Any]:
    styles = {"measured": {"color": "0.5", "linestyle": "", "marker": "."},
              "baseline": {"color": "C1", "linestyle": "--"}, "model": {"color": "C0"}}
    panels = new_panels(list(runs[0]["measured"]))
    for run in runs:
        for kind, style in styles.items():
            for name, values in run.get(kind, {}).items():
                panels[name].plot(run["time"], values, label=kind if run is runs[0] else None, **style)
    next(iter(panels.values())).legend()
    return panels


def draw_report(fit: Mapping[str, float], baseline: Mapping[str, float], report: Mapping[str, Any]) -> dict[str, Any]:
    records = {name: values for name, values in report["fit_percent_by_record"].items() if len(values) > 1}
    ahead = report.get("steps_ahead")
    names = ["fit_percent", *["fit_percent_by_record"] * bool(records), *["steps_ahead"] * bool(ahead)]
    figure = pyplot.figure(figsize=(4 * len(names), 3), layout="constrained")
    panels: dict[str, Any] = dict(zip(names, figure.subplots(1, len(names), squeeze=False)[0]))
    places = np.arange(len(fit))
    panels["fit_percent"].bar(places - 0.2, list(fit.values()), 0.4, label="model")
    if baseline:
        panels["fit_percent"].bar(places + 0.2, [baseline.get(name, math.nan) for name in fit], 0.4, color="0.7",
                                  label="best linear model")
    panels["fit_percent"].set(xticks=places, xticklabels=list(fit), ylabel="fit, %")
    for name, values in records.items():
        panels["fit_percent_by_record"].plot(np.arange(len(values)) + 1, values, "o", label=name)
        panels["fit_percent_by_record"].set(xlabel="record", ylabel="fit, %")
    for name, values in ahead["rmse"].items() if ahead else ():
        panels["steps_ahead"].semilogx(report["steps_ahead"]["steps"], values, ".-", label=name)
        panels["steps_ahead"].set(xlabel="rows ahead", ylabel="RMSE")
    for panel in panels.values():
        panel.spines[["top", "right"]].set_visible(False)
        panel.legend()
    return panels


def new_panels(names: list[str]) -> dict[str, Any]:
    columns = math.ceil(len(names) / MAX_ROWS)
    rows = math.ceil(len(names) / columns)
    figure = pyplot.figure(figsize=(2.5 + 4.5 * columns, 0.7 + 1.3 * rows), layout="constrained")
    panels: dict[str, Any] = {}
    for index, name in enumerate(names):
        column, row = divmod(index, rows)
        panel = panels[name] = figure.add_subplot(rows, columns, row * columns + column + 1,
                                                  sharex=panels.get(names[0]), ylabel=name, xmargin=0, ymargin=0.1)
        panel.grid(alpha=0.25)
        panel.spines[["top", "right"]].set_visible(False)
        if row == rows - 1 or name == names[-1]:
            panel.set_xlabel("t")
        else:
            panel.tick_params(labelbottom=False)
    figure.align_ylabels()
    return panels


def _as_held(time: Array, values: Array) -> tuple[Array, Array]:
    """A line through the control as it acts. The number of its values tells the hold."""
    if len(values) == len(time):
        return time, values
    if len(values) < len(time):
        return np.repeat(time, 2)[1:-1], np.repeat(values, 2)
    s = np.linspace(0, 1, PARABOLA_POINTS + 1)
    start, middle, end = values[:-1:2, None], values[1::2, None], values[2::2, None]
    parabolas = start * (1 - s) * (1 - 2 * s) + middle * 4 * s * (1 - s) + end * s * (2 * s - 1)
    return np.ravel(time[:-1, None] * (1 - s) + time[1:, None] * s), np.ravel(parabolas)


def _bound_line(bound: list[float] | Json, time: Array) -> tuple[Array, Array]:
    """A line through a varying bound, from the first time to the last."""
    if isinstance(bound, list):
        return _as_held(time, np.array(bound)[np.minimum(np.arange(len(time) - 1), len(bound) - 1)])
    knots, values = np.array(bound["time"]), np.array(bound["values"])
    corners = np.unique(np.clip([time[0], *knots, time[-1]], time[0], time[-1]))
    if bound.get("hold") == "linear":
        return corners, np.interp(corners, knots, values)
    return _as_held(corners, values[np.maximum(np.searchsorted(knots, corners[:-1], side="right") - 1, 0)])


def _draw_level(panel: Any, bound: Bound, time: Array, values: Array, **style: Any) -> None:
    if isinstance(bound, (list, dict)):
        (xs, ys), transform = _bound_line(bound, time), panel.transData
    else:
        xs, ys, transform = np.array([0.0, 1.0]), np.full(2, bound), panel.get_yaxis_transform()
    if not np.isfinite(ys).all():
        return
    line = pyplot.Line2D(xs, ys, transform=transform, linewidth=1, zorder=1.9, **style)
    span = np.ptp(values)
    if span == 0 or max(ys.min() - values.max(), values.min() - ys.max()) <= BOUND_REACH * span:
        panel.add_line(line)
        panel.autoscale(axis="y")
    else:
        panel.add_artist(line)  # which the view ignores
