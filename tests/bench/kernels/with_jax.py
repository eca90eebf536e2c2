"""JAX's spellings: compiled, with a donated operand for an update in place, and unchecked."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from kernels.cases import DTYPES, bounds, box
from kernels.expressions import evaluate
from kernels.spelling import Spelling

VERSION = jax.__version__
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)
UNCHECKED = "promise_in_bounds"


def _at(case, x, index, u):
    place = x.at[index]
    return {"add": place.add, "max": place.max, "replace": place.set}[case.combiner](
        u, mode=UNCHECKED
    )


def _pool(case, x, combiner):
    if combiner == "add":
        init, combine = 0, lax.add
    else:
        init, combine = (
            -np.inf if jnp.issubdtype(x.dtype, jnp.floating) else jnp.iinfo(x.dtype).min,
            lax.max,
        )
    return lax.reduce_window(
        x,
        np.array(init, x.dtype),
        combine,
        case.window,
        case.strides,
        [(p, p) for p in case.padding],
    )


def _apply(case, x, i, u):
    x = x[..., :: case.every]
    lead = (slice(None),) * case.axis
    match case.op:
        case "take":
            return jnp.take(x, i, case.axis, mode="clip")
        case "put":
            return _at(case, x, (*lead, i), u)
        case "dense_gather":
            return jnp.take_along_axis(x, i, case.axis, mode="clip")
        case "dense_scatter":
            index = list(jnp.indices(i.shape, sparse=True))
            index[case.axis] = i
            return _at(case, x, tuple(index), u)
        case "linear_gather":
            return jnp.take(x, i, mode="clip")
        case "linear_scatter":
            return _at(case, x.reshape(-1), i, u).reshape(x.shape)
        case "gather":
            return lax.gather(
                x, i, lax.GatherDimensionNumbers((1, 2, 3), (), (0, 1)), case.window, mode=UNCHECKED
            )
        case "scatter":
            return lax.scatter_add(
                x, i, u, lax.ScatterDimensionNumbers((1, 2, 3), (), (0, 1)), mode=UNCHECKED
            )
        case "bag":
            return jnp.take(x, i, 0, mode="clip").sum(1)
        case "slice":
            return lax.slice(x, *bounds(case))
        case "update_slice":
            return lax.dynamic_update_slice(x, u, bounds(case)[0])
        case "update_subview":
            return _at(case, x, box(case), u)
        case "pad":
            return jnp.pad(x, [(p, p) for p in case.padding])
        case "transpose":
            return x.transpose(case.window)
        case "convert":
            return x.astype(DTYPES[case.to])
        case "sparse_to_dense":
            return _at(case, jnp.zeros(case.shape, u.dtype), (i[:, 0], i[:, 1]), u)
        case "map":
            return evaluate(case.expression, x, u, lambda name, *xs: getattr(jnp, name)(*xs))
        case "reduce":
            return x.sum(case.axis, x.dtype) if case.combiner == "add" else x.max(case.axis)
        case "reduce_window":
            return _pool(case, x, case.combiner)
        case "select_and_scatter":
            return jax.linear_transpose(jax.linearize(lambda x: _pool(case, x, "max"), x)[1], x)(u)[
                0
            ]
    raise NotImplementedError(case.op)


def spellings(case, inputs):
    state = [jnp.array(inputs.wide)]
    u = None if inputs.u is None else jnp.array(inputs.u)
    compiled = jax.jit(
        lambda x, i, u: _apply(case, x, i, u), donate_argnums=(0,) if case.updates_in_place else ()
    )

    def make(i):
        i = None if i is None else jnp.array(i)

        def update():
            state[0] = compiled(state[0], i, u).block_until_ready()
            return state[0]

        return Spelling(
            update
            if case.updates_in_place
            else lambda: compiled(state[0], i, u).block_until_ready()
        )

    yield make
