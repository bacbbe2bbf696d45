"""Importing a torch.nn.Sequential."""
import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import ELU, GELU, Dropout, Identity, ReLU, Sigmoid, SiLU, Softplus, Tanh
from torch.nn import Linear as linear
from torch.nn import Sequential as chain

from python_support import costate, refused
from samples import SLIDER

torch.manual_seed(0)


def batch_norm(**options):
    module = nn.BatchNorm1d(2, **options)
    module(3 * torch.randn(8, 2) + 1)
    for parameter in module.parameters():
        nn.init.normal_(parameter)
    return module


def hooked(module):
    module.register_forward_hook(print)
    return module


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


@pytest.mark.parametrize("network, layers", [
    *[(chain(linear(2, 5), kind(), linear(5, 1)), 2) for kind in (Tanh, Sigmoid, ReLU, SiLU, GELU, ELU, Softplus)],
    (linear(2, 1, bias=False), 1),
    (chain(chain(linear(2, 4), Dropout(), Tanh()), Identity(), chain(chain(linear(4, 1)), Tanh())), 2),
    (chain(Tanh(), Sigmoid(), linear(2, 3), linear(3, 1)), 3),
    (chain(batch_norm(), linear(2, 2), batch_norm(affine=False), Tanh(), batch_norm(), linear(2, 1)), 2),
])
def test_the_daemon_computes_what_the_network_does(daemon, network, layers):
    model = costate.from_torch(network.eval(), states=["x"], controls=["u"])
    field = costate.Client(daemon.url).vector_field(SLIDER, {"x": [-2, 0.3, 1], "u": [-1, 2]}, model=model)
    expected = network.double()(torch.tensor(np.column_stack([field.points["x"], field.points["u"]]))).detach().numpy()
    assert field.model["x"] == pytest.approx(expected[:, 0], abs=1e-12)
    assert len(model["layers"]) == layers


def test_inputs_and_further_fields(daemon):
    network = linear(3, 1, bias=False)
    network.weight.data = torch.tensor([[0., 1, 10]])
    model = costate.from_torch(network, states=["x"], controls=["u"], inputs=["wind"], output_scale=torch.tensor([2]))
    field = costate.Client(daemon.url).vector_field(SLIDER, {"u": 1}, inputs={"wind": 3}, model=model)
    assert field.model["x"].tolist() == [62]


@pytest.mark.parametrize("module, words", [
    (GELU(approximate="tanh"), "network[1][0] (GELU) has approximate='tanh'"),
    (ELU(alpha=0.5), "(ELU) has alpha=0.5"),
    (Softplus(beta=2), "(Softplus) has beta=2"),
    (Softplus(threshold=1), "(Softplus) has threshold=1"),
    (batch_norm(), "(BatchNorm1d) is in training mode"),
    (batch_norm(track_running_stats=False).eval(), "(BatchNorm1d) keeps no running statistics"),
    (nn.LeakyReLU(), "(LeakyReLU) cannot be imported"),
    (Residual(Tanh()), "(Residual) cannot be imported"),
    (type("Tanh", (nn.Module,), {"forward": abs})(), "(Tanh) cannot be imported"),
    (hooked(Tanh()), "(Tanh) has forward hooks"),
    (linear(3, 1), "(Linear) takes 3 values but would get 2"),
    (Tanh(), "gives 2 values, but there are 1 states"),
])
def test_what_a_model_cannot_reproduce_is_refused(module, words):
    with refused(words):
        costate.from_torch(chain(linear(2, 2), chain(module)), states=["x"], controls=["u"])
