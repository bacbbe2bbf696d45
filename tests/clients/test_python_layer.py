"""The planner as a PyTorch layer."""
import pytest
import torch
from torch import nn
from torch.autograd import gradcheck

from python_support import costate, refused
from costate.layer import PlanLayer

CART = {"states": [{"name": "x", "initial": 1}, {"name": "v", "initial": 0}],
        "controls": [{"name": "u", "min": -1, "max": 1}], "parameters": {"drag": 0.3, "effort": 0.1},
        "inputs": {"wind": 0}, "dynamics": {"x": "v", "v": "u + wind - drag*v - sin(x)"},
        "running_cost": "x^2 + effort*u^2", "horizon": 2}
DASH = {"states": [{"name": "x", "initial": 0, "final": 1}], "controls": [{"name": "u"}],
        "parameters": {"gain": {"min": 0.1, "max": 10}, "price": 0.25}, "dynamics": {"x": "gain*u"},
        "running_cost": "1 + u^2", "terminal_cost": "price*gain^2", "horizon": {"guess": 1}}
EXACT = {"steps": 4, "substeps": 8, "tolerance": 1e-11}
STEP = {"eps": 1e-5, "atol": 1e-5}


@pytest.fixture
def client(daemon):
    with costate.Client(daemon.url) as client:
        yield client


def variable(values):
    return torch.tensor(values, dtype=torch.float64, requires_grad=True)


def test_gradients_in_starts_parameters_and_inputs_with_a_bound_active(client):
    layer = PlanLayer(client, CART, **EXACT)

    def plan(x, effort, wind):
        plans = layer(initial={"x": x}, parameters={"effort": effort}, inputs={"wind": wind})
        return plans.states["x"], plans.controls["u"]

    arguments = variable([0.1, 1.2]), variable(0.05), variable([0.1, -0.1])
    assert plan(*arguments)[1][1, 0].item() == pytest.approx(-1)
    assert gradcheck(plan, arguments, **STEP)


def test_gradients_of_a_free_horizon_and_a_design_parameter(client):
    layer = PlanLayer(client, DASH, **EXACT)

    def plan(x, price):
        plans = layer(initial={"x": x}, parameters={"price": price})
        return plans.horizon, plans.parameters["gain"]

    assert gradcheck(plan, (variable([0, 0.3]), variable(0.25)), **STEP)


def test_gradients_reach_the_modules_that_a_network_was_folded_from(client):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2), nn.Tanh(), nn.Linear(2, 2, bias=False)).double().eval()
    layer = PlanLayer(client, CART, network=network, model={"states": ["x", "v"], "controls": ["u"], "residual": True},
                      **EXACT)
    assert len(list(layer.parameters())) == 5
    # gradcheck moves the parameters in place.
    assert gradcheck(lambda *_: layer(initial={"x": torch.tensor([0.1, -0.2])}).controls["u"].sum(0),
                     tuple(layer.parameters()), **STEP)


def test_a_batch_has_the_shape_and_precision_of_its_tensors_and_keeps_the_fixed_fields(client):
    layer = PlanLayer(client, CART, initial={"v": 0.5}, parameters={"drag": 1})
    plans = layer(initial={"x": torch.tensor([[1.], [2.]])}, parameters={"effort": torch.tensor([0.1, 0.2, 0.3])},
                  inputs={"wind": 0.1})
    assert (plans.states["v"].shape, plans.controls["u"].dtype) == ((2, 3, 101), torch.float32)
    alone = client.plan(CART, steps=100, initial={"x": 2, "v": 0.5}, parameters={"drag": 1, "effort": 0.2},
                        inputs={"wind": 0.1})
    assert plans.controls["u"][1, 1].tolist() == pytest.approx(alone.controls["u"], abs=1e-6)
    assert plans.results[4].cost == pytest.approx(alone.cost)
    assert layer().states["x"].shape == (101,)


def test_a_failed_plan_is_an_error_or_is_left_out(client):
    fields, x = {"steps": 10, "final": {"x": 0, "v": 0}, "solver": "riccati"}, variable([0.2, 50])
    with refused("plan 1 of the batch has no gradient. It is infeasible"):
        PlanLayer(client, CART, **fields)(initial={"x": x})
    plans = PlanLayer(client, CART, skip_failed=True, **fields)(initial={"x": x})
    plans.states["x"][:, 0].sum().backward()
    assert (plans.ok.tolist(), x.grad.tolist()) == ([True, False], [pytest.approx(1), 0])


def test_mistakes_are_named(client):
    with refused("a network needs the names"):
        PlanLayer(client, CART, network=nn.Linear(3, 2))
    with refused("the batch is empty"):
        PlanLayer(client, CART)(initial={"x": torch.zeros(0)})
    with refused("'y'", 422, "/initial/y"):
        PlanLayer(client, CART)(initial={"y": torch.zeros(2)})
