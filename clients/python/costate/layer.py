"""The planner as a PyTorch layer. This module needs torch, so the package does not import it."""
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import torch

from .client import Client
from .errors import Error
from .pytorch import fold
from .results import Plan
from .stores import Document
from .wire import Json

Tensors = Mapping[str, torch.Tensor]
Key = tuple[str, str]  # a field of a request or a result, and a name in it
HORIZON = ("horizon", "")
THREADS = 8  # keeps a few cores busy, and stays well under the daemon's limit on plans at once


@dataclass
class Plans:
    """Each tensor has the batch's dimensions first. `results` has the whole plans, in the batch's flat order."""
    states: Tensors
    controls: Tensors
    parameters: Tensors
    horizon: torch.Tensor
    ok: torch.Tensor
    results: list[Plan]


class PlanLayer(torch.nn.Module):  # type: ignore[misc]
    """Plans for a batch of starts, parameters and inputs, with gradients in those and in a network's weights.

    `fields` are a plan's others. With a `network`, as `from_torch` takes, `model` has that model's other fields. A plan
    that fails raises an error, unless `skip_failed`: then it is false in `ok`, and passes back no gradient.
    """

    def __init__(self, client: Client, system: Document, *, network: torch.nn.Module | None = None,
                 skip_failed: bool = False, threads: int = THREADS, **fields: Any) -> None:
        super().__init__()
        if network is not None and not (isinstance(fields.get("model"), Mapping) and "states" in fields["model"]):
            raise Error('a network needs the names that it stands for: model={"states": [...], "controls": [...]}')
        self.client, self.network, self.skip_failed, self.threads = client, network, skip_failed, threads
        self.request: Json = {"system": system, **fields}

    def forward(self, *, initial: Tensors | None = None, parameters: Tensors | None = None,
                inputs: Tensors | None = None) -> Plans:
        """The tensors are broadcast together, and there is a plan for each element."""
        given = {(field, name): torch.as_tensor(value, dtype=None if torch.is_tensor(value) else torch.float64)
                 for field, values in (("initial", initial), ("parameters", parameters), ("inputs", inputs))
                 for name, value in (values or {}).items()}
        shape = torch.broadcast_shapes(*(value.shape for value in given.values()))
        if not shape.numel():
            raise Error("the batch is empty")
        request, weights = self.request, []
        if self.network is not None:
            layers = fold(self.network, request["model"])
            request = request | {"model": {"kind": "neural", "controls": [], **request["model"],
                                           "layers": [layer.document() for layer in layers]}}
            weights = [tensor for layer in layers for tensor in (layer.weights, layer.bias)]
        columns = {key: value.cpu().double().expand(shape).reshape(-1) for key, value in given.items()}
        batch = _Batch(self, request, columns, shape.numel())
        flat = dict(zip(batch.result_keys, _Planning.apply(batch, *columns.values(), *weights)))

        like = [value for values in (initial, parameters, inputs) for value in (values or {}).values()]
        return _shaped(flat, batch, shape, [*filter(torch.is_tensor, like), *self.parameters()])


def _shaped(flat: Mapping[Key, torch.Tensor], batch: "_Batch", shape: torch.Size, like: list[torch.Tensor]) -> Plans:
    """In the precision that arithmetic on those tensors would have, and on their device."""
    dtypes = [tensor.dtype for tensor in like if tensor.is_floating_point()] or [torch.float64]
    device = next((tensor.device for tensor in like if tensor.device.type != "cpu"), "cpu")
    values = {key: value.reshape(shape + value.shape[1:]).to(device, reduce(torch.promote_types, dtypes))
              for key, value in flat.items()}
    states, controls, parameters = ({name: value for (within, name), value in values.items() if within == field}
                                    for field in ("states", "controls", "parameters"))
    return Plans(states, controls, parameters, values[HORIZON], torch.tensor(batch.ok, device=device).reshape(shape),
                 batch.plans)


def _value(result: Mapping[str, Any], key: Key) -> Any:
    return result["horizon"] if key == HORIZON else result[key[0]][key[1]]


def _nested(values: Mapping[Key, Any], onto: Json) -> Json:
    merged = dict(onto)
    for (field, name), value in values.items():
        merged[field] = value if (field, name) == HORIZON else {**merged.get(field, {}), name: value}
    return merged


class _Batch:
    """The requests of one call, solved. The daemon keeps nothing, so gradients come from sending them again: planning
    is deterministic, which a start from the earlier solution would not be."""

    def __init__(self, layer: PlanLayer, request: Json, columns: Mapping[Key, torch.Tensor], size: int) -> None:
        self.layer, self.given_keys = layer, list(columns)
        values = {key: column.tolist() for key, column in columns.items()}
        self.requests = [_nested({key: column[i] for key, column in values.items()}, request) for i in range(size)]
        # An empty loss fixes the grid, and shows at once whether a plan has a gradient.
        self.plans = self._each(lambda i: self._plan(i, {}), range(size))
        self.ok = [plan.ok and "gradient" in plan for plan in self.plans]
        if not (all(self.ok) or layer.skip_failed):
            raise self._failure(self.ok.index(False), self.plans[self.ok.index(False)])
        self.result_keys = [(field, name) for field in ("states", "controls", "parameters")
                            for name in self.plans[0].get(field, ())] + [HORIZON]

    def results(self) -> list[torch.Tensor]:
        return [torch.from_numpy(np.array([_value(plan, key) for plan in self.plans], dtype=np.float64))
                for key in self.result_keys]

    def pull_back(self, slopes: Sequence[torch.Tensor | None], weights: Sequence[torch.Size]) -> list[torch.Tensor]:
        """From a loss's derivatives in the results, those in what was given and then in the weights."""
        used = {key: slope for key, slope in zip(self.result_keys, slopes) if slope is not None}
        wanted = [i for i, ok in enumerate(self.ok) if ok and any(slope[i].any() for slope in used.values())]
        plans = self._each(lambda i: self._plan(i, _nested({key: used[key][i] for key in used}, {})), wanted)
        in_given = np.zeros((len(self.given_keys), len(self.plans)))
        in_weights = [np.zeros(shape) for shape in weights]
        for i, plan in zip(wanted, plans):
            if "gradient" not in plan:
                raise self._failure(i, plan)
            in_given[:, i] = [_value(plan.gradient, key) for key in self.given_keys]
            parts = (layer[part] for layer in plan.gradient.get("layers", ()) for part in ("weights", "bias"))
            for total, part in zip(in_weights, parts):
                total += part
        return [torch.from_numpy(gradient) for gradient in (*in_given, *in_weights)]

    def _plan(self, index: int, loss_gradient: Json) -> Plan:
        return self.layer.client.plan(**self.requests[index], loss_gradient=loss_gradient)

    def _each(self, plan: Callable[[int], Plan], indices: Sequence[int]) -> list[Plan]:
        if len(indices) < 2:
            return [plan(index) for index in indices]
        with ThreadPoolExecutor(self.layer.threads) as pool:
            return list(pool.map(plan, indices))

    @staticmethod
    def _failure(index: int, plan: Plan) -> Error:
        return Error(f"plan {index} of the batch has no gradient. It is {plan.status}: "
                     + (plan.reason or "its solution is not an isolated minimum"))


class _Planning(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, batch: _Batch, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        context.batch, context.weights = batch, [tensor.shape for tensor in tensors[len(batch.given_keys):]]
        context.set_materialize_grads(False)
        return tuple(batch.results())

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[misc]
    def backward(context: Any, *slopes: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        return None, *context.batch.pull_back(slopes, context.weights)
