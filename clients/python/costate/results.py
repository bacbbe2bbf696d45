"""What the daemon computes. The fields are those of docs/api.md, and series are NumPy arrays."""
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from .bounds import Bound, Bounds, Problem, recorded_bounds
from .errors import Error, warn
from .wire import Array, Handle, Json, with_arrays

if TYPE_CHECKING:
    import pandas

Series = Mapping[str, Array]
Vector = Mapping[str, float]
SOUND = ("optimal", "approximate")
NOTHING: Mapping[str, Any] = MappingProxyType({})


def _frame(columns: Mapping[Any, Any]) -> "pandas.DataFrame":
    import pandas
    return pandas.DataFrame(columns)


class Result(Mapping[str, Any]):
    """A reply, whose fields are both attributes and keys. One that it lacks has its class's default, if any."""
    _headline: ClassVar[tuple[str, ...]] = ()
    _verbatim: ClassVar[tuple[str, ...]] = ()  # documents and lists of whole numbers, which stay as JSON has them
    warnings: Sequence[str] = ()

    def __init__(self, reply: Json) -> None:
        self._fields: Json = {name: value if name in self._verbatim else with_arrays(value)
                              for name, value in reply.items()}
        vars(self).update(self._fields)
        for sentence in self.warnings:
            warn(sentence)

    def __getitem__(self, name: str) -> Any:
        return self._fields[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __eq__(self, other: object) -> bool:
        return self is other  # a Mapping's would compare arrays, which raises

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={self[name]!r}" for name in self._headline if name in self)
        return f"<{type(self).__name__} {shown}>"


class Trajectory(Result):
    """`time`, `states` and `outputs` have a value per node, and `controls` one per point of their hold."""
    time: Array
    states: Series
    outputs: Series = NOTHING
    controls: Series = NOTHING
    label: str | float | None = None  # in a prediction, from the data's `trajectory` column
    phases: Sequence[Json] = ()
    bands: Mapping[str, Mapping[str, Series]] = NOTHING  # by kind, name and edge

    def __init__(self, reply: Json, problem: "Problem | Trajectory | None" = None) -> None:
        super().__init__(reply)
        self._problem = problem or Problem()

    def __getstate__(self) -> Json:
        return vars(self) | {"_problem": Problem()}  # a pickle holds no connection or token

    @cached_property
    def bounds(self) -> Bounds:
        """(min, max) by name, as numbers or series. A stored system may be fetched on first use."""
        return self._problem.bounds

    @cached_property
    def setpoints(self) -> dict[str, Bound]:
        """Those of its goal, as numbers or series."""
        return self._problem.setpoints

    def to_columns(self) -> dict[str, Array]:
        """`t`, the states, outputs, controls and any bands at each node. A control held per step is NaN at the last."""
        nodes = len(self.time)
        controls = {name: np.append(values, np.nan) if len(values) < nodes else
                    values[::2] if len(values) > nodes else values for name, values in self.controls.items()}
        edges = {f"{name}.{kind}.{side}": values for kind, band in self.bands.items()
                 for name, both in band.items() for side, values in both.items()}
        return {"t": self.time, **self.states, **self.outputs, **controls, **edges}

    def to_frame(self) -> "pandas.DataFrame":
        return _frame(self.to_columns())

    def plot(self, axes: Mapping[str, Any] | None = None, *, bounds: bool = True, **style: Any) -> dict[str, Any]:
        """Draws a panel per state, output and control, and returns the Matplotlib axes by name.

        Given `axes`, such as an earlier call's, it draws those variables there. `style` goes to `Axes.plot`.
        """
        from .plots import draw, draw_bands
        panels = draw(self.time, {**self.states, **self.outputs}, self.controls, axes, style)
        if bounds:
            self._draw_goal(panels)
        draw_bands(panels, self.time, self.bands)
        return panels

    def _draw_goal(self, panels: Mapping[str, Any]) -> None:
        from .plots import draw_goal
        draw_goal(panels, self.time, {**self.states, **self.outputs, **self.controls}, self.bounds, self.setpoints)


class Plan(Trajectory):
    """A plan that failed is still a result: see `ok`, `status` and `reason`."""
    _headline = ("status", "cost", "parameters", "reason")
    status: str
    reason: str | None = None
    cost: float
    lower_bound: float | None = None
    penalty: float = 0.0
    horizon: float
    parameters: Vector = NOTHING
    margins: Sequence[Json] = ()
    gave_way: Sequence[Json] = ()
    check: Vector
    method: str
    integrator: str | None = None
    hold: str
    solver: str | None = None
    substeps: int
    iterations: int
    solve_ms: float
    limited_by_data: list[str] | None = None
    costates: Series = NOTHING
    sensitivities: Mapping[str, Any] = NOTHING
    gradient: Mapping[str, Any] = NOTHING
    gains: Mapping[str, Series] = NOTHING
    feedforward: Series = NOTHING
    trials: list[Series] | None = None
    policy: str | None = None
    residual: float | None = None
    scenarios: Sequence[Json] = ()

    @property
    def ok(self) -> bool:
        """Whether it is feasible and passed the check."""
        return self.status in SOUND

    @cached_property
    def bounds(self) -> Bounds:
        """As its margins record them, unless they change in time or by phase."""
        recorded = None if self.phases else recorded_bounds([*self.states, *self.controls], self.margins)
        return self._problem.bounds if recorded is None else recorded

    def scenario(self, index: int) -> Trajectory:
        """One of `scenarios`, with its `cost`, as a trajectory of its own."""
        return Trajectory({"time": self.time, **self.scenarios[index]}, self)

    def plot(self, axes: Mapping[str, Any] | None = None, *, bounds: bool = True, **style: Any) -> dict[str, Any]:
        """Also draws any scenarios after the first, faintly."""
        panels = super().plot(axes, bounds=bounds, **style)
        for index in range(1, len(self.scenarios)):
            self.scenario(index).plot(panels, bounds=False, color="0.7", linewidth=0.6, zorder=1, label="_scenario")
        return panels


class Simulation(Trajectory):
    """One with fixed steps may be inaccurate: see `ok`, `status` and `reason`."""
    _headline = ("status", "cost", "reason")
    status: str = "ok"
    reason: str | None = None
    cost: float
    check: Vector | None = None
    diverged_draws: int = 0
    solve_ms: float

    @property
    def ok(self) -> bool:
        """Whether its error was controlled, or it passed the check."""
        return self.status == "ok"


class ClosedLoop(Trajectory):
    """The plant's motion. The controller's `estimates`, `disturbances` and `step_statuses` have a value per period."""
    _headline = ("cost", "violation", "statuses")
    cost: float
    violation: float
    statuses: Mapping[str, int]
    integrator: str
    substeps: int
    median_solve_ms: float
    worst_solve_ms: float
    limited_by_data: list[str] | None = None
    estimates: Series = NOTHING
    disturbances: Series = NOTHING
    step_statuses: Sequence[str] = ()

    def to_columns(self) -> dict[str, Array]:
        """Adds `x.estimate`, `x.disturbance` and `step.status`, as in the CSV. The last node has none of them."""
        columns = super().to_columns()
        for ending, series in (("estimate", self.estimates), ("disturbance", self.disturbances)):
            columns |= {f"{name}.{ending}": np.append(values, np.nan) for name, values in series.items()}
        return columns | ({"step.status": np.array([*self.step_statuses, ""])} if self.step_statuses else {})

    def plot(self, axes: Mapping[str, Any] | None = None, *, bounds: bool = True, **style: Any) -> dict[str, Any]:
        """Also draws the estimates and disturbances, dotted, and shades the periods whose step had no sound plan."""
        from .plots import draw, draw_estimates, new_panels, shade
        curves = {**self.states, **self.outputs}
        estimates = {**self.estimates, **{f"{name}.disturbance": values for name, values in self.disturbances.items()}}
        panels = new_panels(list({**curves, **estimates, **self.controls})) if axes is None else axes
        panels = draw(self.time, curves, self.controls, panels, style)
        if bounds:
            self._draw_goal(panels)
        draw_estimates(panels, self.time[:-1], estimates)
        shade(panels, self.time, [status not in (*SOUND, "finished") for status in self.step_statuses])
        return panels


class Step(Result):
    _headline = ("status", "control", "reason")
    control: Vector
    status: str
    reason: str | None = None
    step_time: float
    cold: bool
    iterations: int
    solve_ms: float
    wait_ms: float
    limited_by_data: list[str] | None = None
    state: Vector = NOTHING
    estimate: Vector = NOTHING
    disturbances: Vector = NOTHING

    @property
    def control_array(self) -> Array:
        """The control in the system's order."""
        return np.array(list(self.control.values()), dtype=np.float64)

    @property
    def prediction(self) -> Trajectory | None:
        """The plan behind the control, if the step asked for it and there is one."""
        return Trajectory(self._fields) if "time" in self else None


class Sample(Result, Handle):
    """Stands for its data set."""
    _headline = ("dataset", "rows", "cut_short")
    dataset: str
    rows: int
    cut_short: int

    def __init__(self, reply: Json) -> None:
        super().__init__(reply)
        self.id = self.dataset


class Curve(Result):
    """A function of a model on a grid. `values` and `standard_errors` have a dimension for each of the `axes`."""
    _verbatim = ("axes",)
    axes: Sequence[Array]
    values: Any  # an array, which hides the Mapping's method
    standard_errors: Array | None = None

    def __init__(self, reply: Json) -> None:
        super().__init__(reply | {"axes": [np.array(axis, dtype=np.float64) for axis in reply["axes"]]})

    def plot(self, panel: Any = None, **style: Any) -> Any:
        """Draws a line with a band of two standard errors, or contours over two arguments. Returns the axes."""
        varied = [axis for axis in self.axes if len(axis) > 1]
        if len(varied) not in (1, 2):
            raise Error("a plot needs one or two arguments to vary; ask `curve` for one value of each other")
        from .plots import draw_curve
        errors = None if self.standard_errors is None else np.squeeze(self.standard_errors)
        return draw_curve(panel, varied, np.squeeze(self.values), errors, style)


class Fit(Result):
    """How well a model explains some data. `outliers` are rows, counted from 1."""
    _verbatim: ClassVar[tuple[str, ...]] = ("system", "outliers", "gaps")
    rmse: Vector
    fit_percent: Vector = NOTHING
    report: Mapping[str, Any] = NOTHING
    hold: str | Mapping[str, str]
    outliers: Sequence[int] = ()
    gaps: Sequence[Json] = ()


class Training(Fit, Handle):
    """Stands for its model. Which fields it has depends on the kind of model and the method."""
    _verbatim = (*Fit._verbatim, "functions")
    _headline = ("model", "status", "reason", "fit_percent", "baseline", "test", "rmse", "loss", "parameters")
    model: str
    status: str
    reason: str | None = None
    system: Json | None = None  # made for a log alone
    iterations: int
    loss_curve: list[Vector]
    parameters: Mapping[str, Any] = NOTHING  # an array for one that is fitted per trajectory
    functions: Mapping[str, Curve] = NOTHING
    integrator: str
    substeps: int
    # By maximum likelihood:
    optimizer: str
    baseline: Vector = NOTHING
    test: Mapping[str, Any] = NOTHING  # `rows`, `rmse`, `fit_percent` and `baseline`, on rows that training never saw
    test_trajectories: Sequence[Json] = ()
    columns: Mapping[str, str] = NOTHING
    noise: Mapping[str, Any] = NOTHING
    starts: Sequence[Vector] = ()
    rows: int
    held_back_rows: int
    rmse_rows: int
    hidden: list[str]
    ignored_columns: list[str]
    window: int
    likelihood: str
    standard_errors: Mapping[str, Any]
    covariance: Mapping[str, Any] = NOTHING
    unidentifiable: list[str]
    contradicted_starts: Sequence[str] = ()
    without_effect: Sequence[str] = ()
    # With `explore`:
    trajectories: int
    confirmed: bool
    rounds: list[Json]
    # End to end:
    loss: float
    demonstrations: list[Json]
    failed_demonstrations: int
    attempts: int
    solves: int
    failed_solves: int
    plans: list[Json]

    def __init__(self, reply: Json) -> None:
        curves = {name: Curve(curve) for name, curve in reply.get("functions", {}).items()}
        super().__init__(reply | {"functions": curves} if curves else reply)
        self.id = self.model
        if not self.ok:
            warn(f"the model does not explain the data: {self.reason}")

    @property
    def ok(self) -> bool:
        """Whether the model explains the data. If not, see `reason`."""
        return self.reason is None

    def plot_report(self) -> dict[str, Any]:
        """Draws the fit by measured name and by record, and the error by steps ahead. Returns the axes by name."""
        if not self.report:
            raise Error("this training has no report")
        from .plots import draw_report
        return draw_report(self.fit_percent, self.baseline, self.report)

    def plot_test(self) -> dict[str, Any]:
        """Draws the held-back measurements, with the runs of the model and the baseline. Returns the axes by name."""
        if not self.test_trajectories:
            raise Error("this training has no test; give it test=0.2")
        from .plots import draw_test
        return draw_test(self.test_trajectories)


class Prediction(Fit):
    _headline = ("rmse", "warmup")
    trajectories: list[Trajectory]
    warmup: int
    coverage: Vector = NOTHING
    diverged_draws: int = 0

    def __init__(self, reply: Json) -> None:
        super().__init__(reply)
        self.trajectories[:] = [Trajectory(dict(run)) for run in self.trajectories]

    def to_frame(self) -> "pandas.DataFrame":
        """The trajectories one after another, with their labels in the column `trajectory`, or numbered from 0."""
        labels = [number if run.label is None else run.label for number, run in enumerate(self.trajectories)]
        runs = [run.to_columns() for run in self.trajectories]
        return _frame({"trajectory": [label for label, run in zip(labels, runs) for _ in run["t"]],
                       **{name: np.concatenate([run[name] for run in runs]) for name in runs[0]}})


class VectorField(Result):
    _headline = ("rmse",)
    points: Series
    model: Series = NOTHING
    equations: Series = NOTHING
    rmse: Vector = NOTHING

    def to_frame(self) -> "pandas.DataFrame":
        """A row per point, with columns such as ("points", "x") and ("model", "x")."""
        return _frame({(group, name): values for group in ("points", "model", "equations")
                       for name, values in getattr(self, group).items()})


class Dataset(Result, Handle):
    """How the daemon read a data set."""
    _headline = ("id", "name", "rows", "columns")
    name: str | None = None
    description: str | None = None
    rows: int
    columns: list[str]
    origins: Mapping[str, str]
    not_numeric: Mapping[str, str]
    units: Mapping[str, str] = NOTHING
    words: Mapping[str, str] = NOTHING
    data: Mapping[str, Array | list[str]] = NOTHING

    def to_frame(self) -> "pandas.DataFrame":
        if not self.data:
            raise Error(f"this is only a summary; datasets.get('{self.id}') has the data")
        return _frame(self.data)
