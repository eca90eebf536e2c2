"""Runs the gather and the scatter of a JAX program on the server, with JAX's dimension numbers.

Run it with a server at $TENSOROPS_ADDRESS, or at the default address.
"""

from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal

import tensorops

client = tensorops.connect()


def program(table: jax.Array, ids: jax.Array) -> Any:
    return table.at[ids[::-1], :3].add(table[ids, 2:5])


def on_server(primitive: str, operands: list[Any], params: dict[str, Any]) -> Any:
    """An index out of bounds is an error here, unless you ask for what JAX does."""
    numbers = params["dimension_numbers"]
    if primitive == "gather":
        operand, indices = operands
        return client.gather(
            operand,
            indices,
            dimension_numbers=numbers,
            slice_sizes=params["slice_sizes"],
            out_of_bounds="clamp",
        )
    operand, indices, updates = operands
    return client.scatter(
        operand,
        indices,
        updates,
        dimension_numbers=numbers,
        combiner="add",
        out_of_bounds="drop_window",
    )


def main() -> None:
    tables = np.arange(2 * 6 * 5, dtype="f4").reshape(2, 6, 5)
    ids = np.array([[0, 4, 4, -1], [5, 9, 2, 2]], "i4")  # With duplicates, and one out of bounds.
    jaxpr = jax.make_jaxpr(jax.vmap(program))(tables, ids).jaxpr
    values = dict(zip(jaxpr.invars, [tables, ids], strict=True))
    for step in jaxpr.eqns:
        operands = [x.val if isinstance(x, Literal) else values[x] for x in step.invars]
        expected = values[step.outvars[0]] = step.primitive.bind(*operands, **step.params)
        if (name := step.primitive.name) in ("gather", "scatter-add"):
            np.testing.assert_array_equal(on_server(name, operands, step.params), expected)
            print(f"{name} of shape {expected.shape} equals JAX's")


if __name__ == "__main__":
    main()
