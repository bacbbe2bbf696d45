"""A Neural ODE fitted the usual way, in compiled JAX: RK4, and Adam on a cosine schedule over random windows."""
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from daemon import Reply

WINDOW, BATCH, RATE, BURST = 10, 32, 1e-2, 50


def fit(series: dict[str, list[float]], states: list[str], controls: list[str], hidden: list[int], activation: str,
        seconds: float, window: int = WINDOW, clock: Callable[[], float] = time.perf_counter) -> tuple[Reply, int]:
    """The model document and the number of updates, from equally long and evenly sampled trajectories. An update
    covers the same number of steps whatever the window. Compiling is not counted."""
    import jax  # only the parts that race it pay for loading it
    import jax.numpy as jnp
    import optax

    n, h = len(states), series["t"][1] - series["t"][0]
    data = np.array([series[name] for name in states + controls]).T
    data = data.reshape(len(set(series["trajectory"])), -1, data.shape[1])
    offset, scale = data.mean((0, 1)), data.std((0, 1))
    pace = (np.diff(data[:, :, :n], axis=1) / h).std((0, 1))
    z, gain = jnp.array((data - offset) / scale), jnp.array(h * pace / scale[:n])
    rng, sizes = np.random.default_rng(0), (data.shape[2], *hidden, n)
    layers = [(jnp.array(rng.normal(0, a ** -0.5, (b, a))), jnp.zeros(b)) for a, b in zip(sizes, sizes[1:])]
    adam = optax.scale_by_adam()

    def loss(layers: Any, windows: Any) -> Any:
        def slope(x: Any, u: Any) -> Any:
            y = jnp.concatenate([x, u], -1)
            for weights, bias in layers[:-1]:
                y = getattr(jax.nn, activation)(y @ weights.T + bias)
            return gain * (y @ layers[-1][0].T + layers[-1][1])

        def step(x: Any, u: Any) -> Any:
            k1 = slope(x, u)
            k2 = slope(x + k1 / 2, u)
            k3 = slope(x + k2 / 2, u)
            x = x + (k1 + 2 * k2 + 2 * k3 + slope(x + k3, u)) / 6
            return x, x

        return jnp.mean((jax.lax.scan(step, windows[0, :, :n], windows[:-1, :, n:])[1] - windows[1:, :, :n]) ** 2)

    def burst(carry: Any, key: Any, rate: float) -> Any:
        def update(carry: Any, key: Any) -> Any:
            run, start = jax.random.randint(key, (2, BATCH * WINDOW // window), 0,
                                            jnp.array([[z.shape[0]], [z.shape[1] - window]]))
            change, state = adam.update(jax.grad(loss)(carry[0], z[run, start + jnp.arange(window + 1)[:, None]]),
                                        carry[1])
            return (jax.tree.map(lambda p, d: p - rate * d, carry[0], change), state), None

        return jax.lax.scan(update, carry, jax.random.split(key, BURST))[0]

    compiled, carry, bursts = jax.jit(burst), (layers, adam.init(layers)), 0
    jax.block_until_ready(compiled(carry, jax.random.key(0), RATE))
    began = clock()
    while (done := (clock() - began) / seconds) < 1:
        bursts += 1
        rate = RATE * (1 + math.cos(math.pi * done)) / 2
        carry = jax.block_until_ready(compiled(carry, jax.random.key(bursts), rate))
    documents = [{"weights": w.tolist(), "bias": b.tolist(), "activation": activation} for w, b in carry[0]]
    del documents[-1]["activation"]
    model = {"kind": "neural", "states": states, "controls": controls, "layers": documents,
             "input_offset": offset.tolist(), "input_scale": scale.tolist(), "output_scale": pace.tolist()}
    return model, BURST * bursts
