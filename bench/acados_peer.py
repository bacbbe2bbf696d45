"""acados as a real-time controller. `ACADOS` names the folder in which it is installed.

It serves systems with a quadratic cost, whose path constraints all involve a control.
"""
import contextlib
import ctypes
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import casadi as ca
import numpy as np

from peer import Equations
from problems import System

# From a period's number and the state to the control, and the µs that it took.
Control = Callable[[int, list[float]], tuple[list[float], float]]

WHOLE, PREPARATION, FEEDBACK = range(3)
UNBOUNDED = 1e10  # acados drops a limit of this size
PRICE = 1e3  # of a soft limit: the chain's `penalty`, and enough that the others hold when they can
DOUBLES = ctypes.POINTER(ctypes.c_double)


class Settings(NamedTuple):
    blocks: int  # the stages that partial condensing leaves
    mode: str  # HPIPM's
    warm: int  # how much of the last QP's solution starts the next
    soft: bool  # a kick can make hard limits infeasible, but slacks take time
    shifted: bool  # the last plan, by a step, before the next; this is not timed

    def __str__(self) -> str:
        flags = ", soft" * self.soft + ", shifted" * self.shifted
        return f"{self.blocks} blocks, {self.mode}, warm {self.warm}{flags}"


def all_settings(steps: int) -> list[Settings]:
    """From the most careful to those that are usually fastest."""
    return list(itertools.starmap(Settings, itertools.product(
        (steps, steps // 2, steps // 5, steps // 10), ("BALANCE", "SPEED", "SPEED_ABS"), (0, 1, 2),
        (True, False), (True, False))))


def why_missing() -> str | None:
    root = os.environ.get("ACADOS")
    if not root:
        return "ACADOS is not set"
    return None if Path(root, "lib", "libacados.so").exists() else f"ACADOS is {root}, which has no lib/libacados.so"


class Limits(ctypes.Structure):
    _fields_ = [("count", ctypes.c_int), ("index", ctypes.POINTER(ctypes.c_int)), ("low", DOUBLES), ("high", DOUBLES)]


class Problem(ctypes.Structure):
    _fields_ = [*((name, ctypes.c_int) for name in ("n", "m", "steps")), ("period", ctypes.c_double),
                *((name, DOUBLES) for name in ("weights", "reference", "end_weights", "end_reference", "start")),
                *((name, Limits) for name in ("states", "controls", "path"))]


def doubles(values: Any) -> Any:
    return (ctypes.c_double * np.size(values))(*np.ravel(values))


def limits(items: list[dict[str, float]]) -> Limits:
    kept = [i for i, item in enumerate(items) if {"min", "max"} & set(item)]
    return Limits(len(kept), (ctypes.c_int * len(kept))(*kept),
                  doubles([max(items[i].get("min", -UNBOUNDED), -UNBOUNDED) for i in kept]),
                  doubles([min(items[i].get("max", UNBOUNDED), UNBOUNDED) for i in kept]))


def least_squares(cost: Any, variables: Any) -> tuple[Any, Any]:
    """A quadratic's weights, and the point at which it is least."""
    hessian, gradient = (m.full() for m in ca.Function("f", [variables], [*ca.hessian(cost, variables)])(0))
    return doubles(hessian), doubles(-np.linalg.pinv(hessian) @ gradient)


def generate(equations: Equations, folder: str) -> None:
    """The functions that acados_peer.c declares."""
    x, u, _ = equations.point
    by_x, by_u, z = ca.SX.sym("Sx", x.numel(), x.numel()), ca.SX.sym("Su", x.numel(), u.numel()), ca.SX.sym("z", 0)
    rates = equations.rates(x, u, 0)
    path = ca.vertcat(ca.SX(0, 1), *(limit[0](x, u, 0) for limit in equations.path))
    moved = [rates, ca.jtimes(rates, x, by_x), ca.jacobian(rates, u) + ca.jtimes(rates, x, by_u)]
    code = ca.CodeGenerator("system.c", {"casadi_int": "int"})
    for name, arguments, results in (
            ("rates", [x, u], [rates]), ("sensitivities", [x, by_x, by_u, u], list(map(ca.densify, moved))),
            ("path", [x, u, z], [path]),
            ("path_jacobian", [x, u, z], [path, ca.jacobian(path, ca.vertcat(u, x)).T, ca.jacobian(path, z).T])):
        code.add(ca.Function(name, arguments, results, {"cse": True}))
    code.generate(folder + "/")


def compile_library(equations: Equations) -> ctypes.CDLL:
    root = Path(os.environ["ACADOS"]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        generate(equations, folder)
        subprocess.run(["cc", "-O2", "-march=native", "-shared", "-fPIC", "-o", f"{folder}/peer.so",
                        f"{folder}/system.c", Path(__file__).with_suffix(".c"),
                        *(f"-I{root}/include/{part}" for part in (".", "blasfeo/include", "hpipm/include")),
                        f"-L{root}/lib", f"-Wl,--disable-new-dtags,-rpath,{root}/lib",
                        "-lacados", "-lhpipm", "-lblasfeo", "-lm"], check=True)
        return ctypes.CDLL(f"{folder}/peer.so")


@contextlib.contextmanager
def silence() -> Iterator[None]:
    """acados prints a line for each QP that fails, as many do at some settings."""
    sys.stdout.flush()
    with open(os.dup(1), "w") as kept, open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            ctypes.CDLL(None).fflush(None)
            os.dup2(kept.fileno(), 1)


class Acados:
    def __init__(self, system: System, steps: int) -> None:
        equations = Equations(system)
        x, u, _ = equations.point
        self.library = compile_library(equations)
        self.library.step.restype = ctypes.c_double
        self.problem = Problem(
            x.numel(), u.numel(), steps, system["horizon"] / steps,
            *least_squares(equations.running(x, u, 0), ca.vertcat(x, u)),
            *least_squares(equations.terminal(x, 0, 0), x), doubles([state["initial"] for state in system["states"]]),
            limits(system["states"]), limits(system["controls"]),
            limits([{"min": low, "max": high} for _, low, high in equations.path]))

    @contextlib.contextmanager
    def controller(self, settings: Settings, pause: float = 0) -> Iterator[Control]:
        """With a pause, in seconds, each step is prepared before it, and only the feedback is timed."""
        control = doubles(np.zeros(self.problem.m))

        def step(period: int, state: list[float]) -> tuple[list[float], float]:
            for _ in range(0 if period else 30):  # the first plan is converged, as ours is
                self.library.step(WHOLE, doubles(state), control)
            if period and settings.shifted:
                self.library.shift(ctypes.byref(self.problem))
            if pause:
                self.library.step(PREPARATION, doubles(state), control)
                time.sleep(pause)
            seconds = self.library.step(FEEDBACK if pause else WHOLE, doubles(state), control)
            return list(control), 1e6 * seconds

        self.library.create(ctypes.byref(self.problem), settings.blocks, settings.mode.encode(), settings.warm,
                            ctypes.c_double(PRICE * settings.soft))
        try:
            with silence():
                yield step
        finally:
            self.library.destroy()
