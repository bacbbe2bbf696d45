"""A `torch.nn.Sequential` as a neural model. torch is optional, so it is imported only once there is a network."""
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .errors import Error
from .wire import Json

# The daemon's name for each activation, and the settings with which the two agree.
ACTIVATIONS: dict[str, tuple[str, Json]] = {
    "Tanh": ("tanh", {}),
    "Sigmoid": ("sigmoid", {}),
    "ReLU": ("relu", {}),
    "SiLU": ("silu", {}),
    "GELU": ("gelu", {"approximate": "none"}),
    "ELU": ("elu", {"alpha": 1}),
    "Softplus": ("softplus", {"beta": 1, "threshold": 20}),
}
IDLE_IN_INFERENCE = ("Identity", "Dropout", "AlphaDropout")


@dataclass
class Layer:
    """Its tensors are doubles on the CPU, and gradients flow from them to the modules that they were made of."""
    weights: Any
    bias: Any
    activation: str | None = None

    def document(self) -> Json:
        return {"weights": self.weights.tolist(), "bias": self.bias.tolist(), "activation": self.activation}


def from_torch(network: Any, *, states: Sequence[str], controls: Sequence[str] = (), inputs: Sequence[str] = (),
               **fields: Any) -> Json:
    """The model whose derivative is `network(cat([states, controls, inputs]))`, for a request or `models.add`.

    `fields` are the model's others, such as `input_scale`, `data_min` or `residual`. A module that a model cannot
    reproduce is refused.
    """
    model = {"kind": "neural", "states": list(states), "controls": list(controls), "inputs": list(inputs), **fields}
    return model | {"layers": [layer.document() for layer in fold(network, model)]}


def fold(network: Any, model: Json) -> list[Layer]:
    """A network as the layers of a model with those names."""
    layers = [_identity(sum(len(model.get(names, ())) for names in ("states", "controls", "inputs")))]
    for place, kind, module in _leaves(network, "network"):
        label = f"{place} ({type(module).__name__})"
        if kind in ACTIVATIONS:
            _activate(layers, _activation(label, kind, module))
        elif kind == "Linear":
            _apply(layers, label, _linear(module))
        elif kind == "_BatchNorm":
            _apply(layers, label, _batch_norm(label, module))
        elif kind not in IDLE_IN_INFERENCE:
            raise Error(f"{label} cannot be imported. These can, with torch's own forward: "
                        + ", ".join(["Sequential", "Linear", "BatchNorm1d", *ACTIVATIONS, *IDLE_IN_INFERENCE]))
    if len(layers[-1].bias) != len(model["states"]) + len(model.get("outputs", ())):
        raise Error(f"the network gives {len(layers[-1].bias)} values, but there are {len(model['states'])} states"
                    + (f" and {len(model['outputs'])} outputs" if model.get("outputs") else ""))
    return layers


def _leaves(module: Any, place: str) -> Iterator[tuple[str, str | None, Any]]:
    """In the order in which they run. A module's kind is the torch class whose `forward` it uses, if any."""
    owner = next((base for base in type(module).__mro__ if "forward" in vars(base)), object)
    kind = owner.__name__ if owner.__module__.startswith("torch.nn.modules.") else None
    if kind and (module._forward_hooks or module._forward_pre_hooks):
        raise Error(f"{place} ({type(module).__name__}) has forward hooks, which may change what it computes")
    if kind == "Sequential":
        for index, child in enumerate(module):
            yield from _leaves(child, f"{place}[{index}]")
    else:
        yield place, kind, module


def _numbers(tensor: Any) -> Any:
    return tensor.cpu().double()


def _identity(width: int) -> Layer:
    import torch
    return Layer(torch.eye(width, dtype=torch.float64), torch.zeros(width, dtype=torch.float64))


def _activation(label: str, kind: str, module: Any) -> str:
    name, settings = ACTIVATIONS[kind]
    for setting, supported in settings.items():
        if (value := getattr(module, setting)) != supported:
            raise Error(f"{label} has {setting}={value!r}; only {supported!r} can be imported")
    return name


def _linear(module: Any) -> Layer:
    weights = _numbers(module.weight)
    return Layer(weights, weights.new_zeros(len(weights)) if module.bias is None else _numbers(module.bias))


def _batch_norm(label: str, module: Any) -> Layer:
    if module.training:
        raise Error(f"{label} is in training mode, where its output depends on the batch; call eval() first")
    if module.running_var is None:
        raise Error(f"{label} keeps no running statistics, so its output depends on the batch")
    gain = 1.0 if module.weight is None else _numbers(module.weight)
    shift = 0.0 if module.bias is None else _numbers(module.bias)
    scale = gain / (_numbers(module.running_var) + module.eps).sqrt()
    return Layer(scale.diag(), shift - scale * _numbers(module.running_mean))


def _apply(layers: list[Layer], label: str, affine: Layer) -> None:
    """Affine maps in a row are multiplied out."""
    last = layers[-1]
    if affine.weights.shape[1] != len(last.bias):
        raise Error(f"{label} takes {affine.weights.shape[1]} values but would get {len(last.bias)}; "
                    "the network is given the states, then the controls, then the inputs")
    if last.activation:
        layers.append(affine)
    else:
        layers[-1] = Layer(affine.weights @ last.weights, affine.weights @ last.bias + affine.bias)


def _activate(layers: list[Layer], activation: str) -> None:
    if layers[-1].activation:
        layers.append(_identity(len(layers[-1].bias)))
    layers[-1].activation = activation
