"""Runs the benchmarks named on the command line, or all. Prints Markdown, and fails if a target is missed."""
import os
import sys
from pathlib import Path

# Set before the peers load.
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "COSTATE_WORKERS": "1"}  # one core each

import casadi  # noqa: E402

import algebraic  # noqa: E402
import bands  # noqa: E402
import black_box  # noqa: E402
import burn_coast_burn  # noqa: E402
import c_clients  # noqa: E402
import dead_time  # noqa: E402
import estimation  # noqa: E402
import design_plans  # noqa: E402
import functions  # noqa: E402
import heat_pump  # noqa: E402
import imitation  # noqa: E402
import intervals  # noqa: E402
import methods  # noqa: E402
import mpc  # noqa: E402
import python_client  # noqa: E402
import realtime  # noqa: E402
import remote  # noqa: E402
import scenarios  # noqa: E402
import simulation  # noqa: E402
import speed  # noqa: E402
import stiff_fits  # noqa: E402
import stiff_plans  # noqa: E402
import table_plans  # noqa: E402
import thesis  # noqa: E402
import threads  # noqa: E402
import training  # noqa: E402
from report import Report  # noqa: E402
from robustness import robustness  # noqa: E402

MODELLING = (table_plans.table_plans, heat_pump.heat_pump, dead_time.dead_time, design_plans.design_plans,
             burn_coast_burn.burn_coast_burn)
PARTS = {part.__name__: part for part in (
    speed.solve, speed.defaults, speed.avx2, speed.states, speed.first, speed.steps, speed.clients, robustness,
    speed.collocation, speed.transcriptions, speed.layers, methods.methods,
    simulation.simulation, simulation.prediction,
    stiff_plans.stiff_plans, algebraic.algebraic, *MODELLING,
    scenarios.scenarios,
    realtime.realtime, mpc.neural_step, mpc.latency, mpc.replanning, estimation.estimation,
    thesis.parametric, thesis.neural, thesis.noise, thesis.by_hand,
    training.training, training.updates, training.rows, threads.threads, stiff_fits.stiff_fits,
    black_box.black_box, black_box.sysid, intervals.intervals, bands.bands,
    imitation.imitate_parametric, imitation.imitate_neural, imitation.imitate_neural_few, imitation.gradients,
    functions.function_fit, functions.function_plans, functions.function_emps,
    c_clients.c_clients, python_client.python_client, remote.remote)}


def describe_machine() -> str:
    info = Path("/proc/cpuinfo").read_text()
    name = info.partition("model name")[2].split("\n")[0].strip(" \t:")
    vectors = "AVX-512" if "avx512dq" in info else "AVX2" if "avx2" in info else "baseline vectors"
    return f"{name}, {os.cpu_count()} cores, {vectors}; CasADi {casadi.__version__}"


def main(names: list[str]) -> int:
    if "modelling" in names:
        names = [name for name in names if name != "modelling"] + [part.__name__ for part in MODELLING]
    if set(names) - set(PARTS):
        print("The parts are: " + " ".join(PARTS) + "; modelling stands for several", file=sys.stderr)
        return 2
    print(describe_machine())
    report = Report()
    for name in names or PARTS:
        PARTS[name](report)
    print("\nMissed:\n- " + "\n- ".join(report.missed) if report.missed else "\nEvery target holds.")
    return bool(report.missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
