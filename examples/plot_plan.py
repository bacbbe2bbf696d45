"""Plans a move against drag, and draws it. With a daemon running: python3 examples/plot_plan.py plan.png"""
import sys

from matplotlib import pyplot

import costate

SYSTEM = {
    "states": [{"name": "x", "initial": 0, "final": 1}, {"name": "v", "initial": 0, "final": 0}],
    "controls": [{"name": "u", "min": -1, "max": 1}],
    "dynamics": {"x": "v", "v": "u - 0.5*v*abs(v)"},
    "running_cost": "u^2",
    "horizon": 3,
}

costate.Client().plan(SYSTEM).plot()
pyplot.savefig(sys.argv[1] if len(sys.argv) > 1 else "plan.png")
