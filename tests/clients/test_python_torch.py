"""Importing a torch.nn.Sequential. The modules here stand in for torch's: they have its names and attributes."""
import math

import numpy as np
import pytest

from python_support import costate, refused
from samples import SLIDER

RANDOM = np.random.default_rng(0)


def stand_in(name, forward, **defaults):
    def initialise(self, **attributes):
        vars(self).update({"_forward_hooks": {}, "_forward_pre_hooks": {}, **defaults, **attributes})
    return type(name, (), {"__module__": "torch.nn.modules.any", "__init__": initialise, "forward": forward,
                           "__iter__": lambda self: iter(self.children)})


def run_children(self, x):
    for child in self:
        x = child.forward(x)
    return x


Sequential = stand_in("Sequential", run_children)
Linear = stand_in("Linear", lambda self, x: x @ self.weight.T + (0 if self.bias is None else self.bias))
Tanh = stand_in("Tanh", lambda self, x: np.tanh(x))
Sigmoid = stand_in("Sigmoid", lambda self, x: 1 / (1 + np.exp(-x)))
ReLU = stand_in("ReLU", lambda self, x: np.maximum(x, 0))
SiLU = stand_in("SiLU", lambda self, x: x / (1 + np.exp(-x)))
GELU = stand_in("GELU", lambda self, x: x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2, approximate="none")
ELU = stand_in("ELU", lambda self, x: np.where(x > 0, x, np.expm1(x)), alpha=1.0)
Softplus = stand_in("Softplus", lambda self, x: np.logaddexp(0, x), beta=1, threshold=20)
Dropout = stand_in("Dropout", lambda self, x: x, p=0.5)
Identity = stand_in("Identity", lambda self, x: x)


class BatchNorm1d(stand_in(
        "_BatchNorm",
        lambda self, x: (x - self.running_mean) / np.sqrt(self.running_var + self.eps) * self.weight + self.bias,
        training=False, eps=1e-5, running_mean=np.array([1, -2]), running_var=np.array([4, 0.5]),
        weight=np.array([2, 3]), bias=np.array([0.5, -1]))):
    pass


class Residual(Sequential):
    def forward(self, x):
        return x + super().forward(x)


def chain(*children):
    return Sequential(children=children)


def linear(inputs, outputs, bias=True):
    return Linear(weight=RANDOM.normal(size=(outputs, inputs)), bias=RANDOM.normal(size=outputs) if bias else None)


@pytest.mark.parametrize("network, layers", [
    *[(chain(linear(2, 5), kind(), linear(5, 1)), 2) for kind in (Tanh, Sigmoid, ReLU, SiLU, GELU, ELU, Softplus)],
    (linear(2, 1, bias=False), 1),
    (chain(chain(linear(2, 4), Dropout(), Tanh()), Identity(), chain(chain(linear(4, 1)), Tanh())), 2),
    (chain(Tanh(), Sigmoid(), linear(2, 3), linear(3, 1)), 3),
    (chain(BatchNorm1d(), linear(2, 2), BatchNorm1d(), Tanh(), BatchNorm1d(), linear(2, 1)), 2),
])
def test_the_daemon_computes_what_the_network_does(daemon, network, layers):
    model = costate.from_torch(network, states=["x"], controls=["u"])
    field = costate.Client(daemon.url).vector_field(SLIDER, {"x": [-2, 0.3, 1], "u": [-1, 2]}, model=model)
    expected = network.forward(np.column_stack([field.points["x"], field.points["u"]]))
    assert field.model["x"] == pytest.approx(expected[:, 0], abs=1e-12)
    assert len(model["layers"]) == layers


def test_inputs_and_further_fields(daemon):
    network = Linear(weight=np.array([[0, 1, 10]]), bias=None)
    model = costate.from_torch(network, states=["x"], controls=["u"], inputs=["wind"], output_scale=np.array([2]))
    field = costate.Client(daemon.url).vector_field(SLIDER, {"u": 1}, inputs={"wind": 3}, model=model)
    assert field.model["x"].tolist() == [62]


@pytest.mark.parametrize("module, words", [
    (GELU(approximate="tanh"), "network[1][0] (GELU) has approximate='tanh'"),
    (ELU(alpha=0.5), "(ELU) has alpha=0.5"),
    (Softplus(beta=2), "(Softplus) has beta=2"),
    (Softplus(threshold=1), "(Softplus) has threshold=1"),
    (BatchNorm1d(training=True), "(BatchNorm1d) is in training mode"),
    (BatchNorm1d(running_var=None), "(BatchNorm1d) keeps no running statistics"),
    (stand_in("LeakyReLU", run_children)(), "(LeakyReLU) cannot be imported"),
    (Residual(children=[Tanh()]), "(Residual) cannot be imported"),
    (type("Tanh", (), {"forward": run_children})(), "(Tanh) cannot be imported"),
    (Tanh(_forward_hooks={0: print}), "(Tanh) has forward hooks"),
    (linear(3, 1), "(Linear) takes 3 values but would get 2"),
    (Tanh(), "gives 2 values, but there are 1 states"),
])
def test_what_a_model_cannot_reproduce_is_refused(module, words):
    with refused(words):
        costate.from_torch(chain(linear(2, 2), chain(module)), states=["x"], controls=["u"])
