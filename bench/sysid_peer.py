"""jax-sysid (A. Bemporad) on a log, as its README advises: a linear fit, then residual networks on both of its maps.

It is a program of its own, since it needs JAX in double precision. `JAX_SYSID` names a copy of its repository.

    sysid_peer.py FOLDER ORDER WARMUP      prints its CPU seconds, and its error for each output
"""
import contextlib
import io
import json
import os
import sys
import time
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import numpy as np
import pandas as pd

from measured_logs import roles

WIDTH = 16


def layer(x: Any, u: Any, weights: list[Any]) -> Any:
    a, b, from_x, from_u, to_result, bias, offset = weights
    return a @ x + b @ u + to_result @ jax.nn.swish(from_x @ x + from_u @ u + bias) + offset


def near_linear(a: Any, b: Any) -> list[Any]:
    draw = np.random.randn
    return [a, b, 0.3 * draw(WIDTH, a.shape[1]), 0.3 * draw(WIDTH, b.shape[1]), 0.001 * draw(len(a), WIDTH),
            np.zeros(WIDTH), np.zeros(len(a))]


def fit(library: Any, order: int, outputs: list[Any], inputs: list[Any]) -> Any:
    shape = order, outputs[0].shape[1], inputs[0].shape[1]
    linear = library.LinearModel(*shape, feedthrough=True)
    linear.loss(rho_x0=1e-3, rho_th=1e-6)
    linear.optimization(adam_epochs=1000, lbfgs_epochs=1000)
    linear.fit(outputs, inputs)
    a, b, c, d = linear.ssdata()
    model = library.Model(*shape, state_fcn=jax.jit(lambda x, u, params: layer(x, u, params[:7])),
                          output_fcn=jax.jit(lambda x, u, params: layer(x, u, params[7:])))
    model.init(params=near_linear(a, b) + near_linear(c, d))
    model.loss(rho_x0=1e-4, rho_th=1e-5)
    model.optimization(adam_epochs=1000, lbfgs_epochs=2000)
    model.fit(outputs, inputs)
    return model


def main(folder: Path, order: int, warmup: int) -> None:
    jax.config.update("jax_enable_x64", True)
    sys.modules["diffrax"] = mock.MagicMock()  # only its continuous-time models need that
    sys.path.append(str(Path(os.environ["JAX_SYSID"], "src")))
    from jax_sysid import models

    np.random.seed(0)
    train, test = (pd.read_csv(folder / f"{name}.csv") for name in ("train", "test"))
    controls, measured = roles(list(train))

    def records(frame: Any, names: list[str]) -> list[Any]:
        parts = [part for _, part in frame.groupby("trajectory")] if "trajectory" in frame else [frame]
        return [((part[names] - train[names].mean()) / train[names].std()).values for part in parts]

    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        began = time.process_time()
        model = fit(models, order, records(train, measured), records(train, controls))
        seconds = time.process_time() - began
        errors = [(np.array(model.predict(model.learn_x0(u[:warmup], y[:warmup], RTS_epochs=10), u)[0]) - y)[warmup:]
                  for y, u in zip(records(test, measured), records(test, controls))]
    rmse = np.sqrt(np.mean(np.vstack(errors) ** 2, axis=0)) * train[measured].std().values
    print(json.dumps({"seconds": seconds, "rmse": rmse.tolist()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
