"""A mass and a friction curve, fitted to positions in compiled JAX: the same network, RK4 and multiple shooting.

It is told what the daemon has to find: the scales, the integrator's step, the windows, and their starts, which come
from the differences of the measurements."""
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

UNITS, WINDOW = 8, 50
DECAY = 2.5e-5  # of the weights: the noise's variance, for a prior of unit size
BURST = 20  # updates of Adam in one call


class Peer:
    """Each optimiser yields its weights as it goes. The first of them is the logarithm of the mass."""

    def __init__(self, log: dict[str, list[float]], seed: int) -> None:
        import jax  # only the parts that race it pay for loading it

        jax.config.update("jax_enable_x64", True)
        self.jax, self.step = jax, log["t"][1]
        self.controls, self.measured = (np.reshape(log[name], (-1, WINDOW)) for name in "ux")
        self.starts = np.stack([self.measured[:, 0], np.gradient(log["x"], self.step)[::WINDOW]], 1)
        random = np.random.default_rng(seed)
        self.weights = np.concatenate([[0], random.normal(0, 2, UNITS), random.normal(0, 1, UNITS),
                                       random.normal(0, 0.1, UNITS), [0, 0]])
        self.run = jax.jit(self.positions)

    def positions(self, weights: Any, start: Any, controls: Any) -> Any:
        jnp, h = self.jax.numpy, self.step
        gains, biases, shares = weights[1:-2].reshape(3, UNITS)

        def slope(x: Any, u: Any) -> Any:
            friction = shares @ jnp.tanh(gains * x[1] + biases) + weights[-2] * x[1] + weights[-1]
            return jnp.array([x[1], (u - friction) * jnp.exp(-weights[0]) - 4 * x[0]])

        def step(x: Any, u: Any) -> Any:
            k1 = slope(x, u)
            k2 = slope(x + h / 2 * k1, u)
            k3 = slope(x + h / 2 * k2, u)
            return x + h / 6 * (k1 + 2 * k2 + 2 * k3 + slope(x + h * k3, u)), x[0]

        return self.jax.lax.scan(step, start, controls)[1]

    def cost(self, weights: Any, starts: Any) -> Any:
        errors = self.jax.vmap(self.positions, (None, 0, 0))(weights, starts, self.controls) - self.measured
        return (errors ** 2).sum() + DECAY * (weights[1:] ** 2).sum()

    def repeat(self, update: Callable[[Any], Any], state: Any, count: int) -> Iterator[Any]:
        burst = self.jax.jit(lambda carry: self.jax.lax.fori_loop(0, count, lambda _, each: update(each), carry))
        self.jax.block_until_ready(burst(state))
        yield self.weights
        while True:
            state = burst(state)
            yield np.array(state[0][0])

    def adam(self) -> Iterator[Any]:
        import optax

        optimiser, first = optax.adam(optax.exponential_decay(0.03, 2000, 0.5)), (self.weights, self.starts)

        def update(carry: Any) -> Any:
            change, state = optimiser.update(self.jax.grad(lambda both: self.cost(*both))(carry[0]), carry[1])
            return optax.apply_updates(carry[0], change), state

        return self.repeat(update, (first, optimiser.init(first)), BURST)

    def lbfgs(self) -> Iterator[Any]:
        import optax

        optimiser, first = optax.lbfgs(memory_size=30), (self.weights, self.starts)

        def cost(both: Any) -> Any:
            return self.cost(*both)

        def update(carry: Any) -> Any:
            value, slope = optax.value_and_grad_from_state(cost)(carry[0], state=carry[1])
            change, state = optimiser.update(slope, carry[1], carry[0], value=value, grad=slope, value_fn=cost)
            return optax.apply_updates(carry[0], change), state

        return self.repeat(update, (first, optimiser.init(first)), BURST)

    def levenberg_marquardt(self) -> Iterator[Any]:
        """Written for this problem: the windows' starts are eliminated by a Schur complement."""
        jax, jnp = self.jax, self.jax.numpy
        decay = DECAY * (np.arange(len(self.weights)) > 0)

        def update(carry: Any) -> Any:
            (weights, starts), damping = carry
            errors = jax.vmap(self.positions, (None, 0, 0))(weights, starts, self.controls) - self.measured
            shared, own = jax.vmap(jax.jacfwd(self.positions, (0, 1)), (None, 0, 0))(weights, starts, self.controls)
            gram, blocks = jnp.einsum("wki,wkj->ij", shared, shared), jnp.einsum("wki,wkj->wij", own, own)
            inverses = jnp.linalg.inv(blocks * (1 + damping * jnp.eye(2)))
            couplings, slopes = jnp.einsum("wki,wkj->wij", own, shared), jnp.einsum("wki,wk->wi", own, errors)
            solved = inverses @ couplings
            step = -jnp.linalg.solve(
                gram + jnp.diag(decay + damping * jnp.diag(gram).mean()) - jnp.einsum("wai,waj->ij", couplings, solved),
                jnp.einsum("wki,wk->i", shared, errors) + decay * weights - jnp.einsum("wai,wa->i", solved, slopes))
            trial = weights + step, starts - jnp.einsum("wab,wb->wa", inverses, slopes) - solved @ step
            better = self.cost(*trial) < (errors ** 2).sum() + (decay * weights ** 2).sum()
            return (jax.tree.map(lambda new, old: jnp.where(better, new, old), trial, (weights, starts)),
                    damping * jnp.where(better, 1 / 3, 4))

        return self.repeat(update, ((self.weights, self.starts), np.float64(1e-3)), 1)

    def race(self, method: str, good: Callable[[Any], bool], patience: float) -> tuple[float, float]:
        """The CPU seconds of compiling, and those until the weights are good; infinite past its patience."""
        began = time.process_time()
        steps = getattr(self, method)()
        next(steps)
        compiling, spent = time.process_time() - began, 0.0
        while spent < patience:
            began = time.process_time()
            weights = next(steps)
            spent += time.process_time() - began
            if good(weights):
                return compiling, spent
        return compiling, float("inf")
