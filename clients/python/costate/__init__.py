"""Client for the costate daemon, which learns dynamics from data, plans optimal controls and replans for MPC.

    plan = costate.Client().plan("cart_pole")
    plan.status, plan.controls["force"]
"""
from .batches import Batch
from .client import Client
from .controllers import Controller
from .errors import Error, ResultWarning
from .jobs import Job
from .pytorch import from_torch
from .results import (ClosedLoop, Curve, Dataset, Plan, Prediction, Result, Sample, Simulation, Step, Training,
                      Trajectory, VectorField)
from .series import timed

__version__ = "0.1.0"
__all__ = ["Batch", "Client", "ClosedLoop", "Controller", "Curve", "Dataset", "Error", "Job", "Plan", "Prediction",
           "Result", "ResultWarning", "Sample", "Simulation", "Step", "Training", "Trajectory", "VectorField",
           "from_torch", "timed"]
