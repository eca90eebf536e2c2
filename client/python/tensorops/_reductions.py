"""NumPy's `sum`, `mean`, `min` and `max` methods, computed on the server."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from ._arrays import as_dtype

if TYPE_CHECKING:
    from ._tensor import StoredTensor

Axis = int | tuple[int, ...] | None


def reduce_as_numpy(
    tensor: StoredTensor, name: str, axis: Axis, dtype: Any, out: Any, keepdims: bool
) -> Any:
    """`name` is the method's."""
    # NumPy checks the arguments and chooses the result's dtype, on an array of at most one element.
    sample = np.zeros([min(size, 1) for size in tensor.shape], tensor.dtype)
    options = {} if dtype is None else {"dtype": as_dtype(dtype)}
    wide = getattr(sample, name)(axis, keepdims=True, **options).dtype
    given = range(tensor.ndim) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    axes = sorted(operator.index(dim) % tensor.ndim for dim in given if tensor.ndim)
    if tensor.size == 0:
        values = np.asarray(getattr(np.empty(tensor.shape, tensor.dtype), name)(axis, **options))
    else:
        batch = tensor._client.batch()
        operand = tensor if wide == tensor.dtype else batch.convert(tensor, wide)
        combiner: Any = "add" if name == "sum" else name
        batch.reduce(operand, axes, combiner=combiner)
        [values] = batch.run()
    if keepdims:
        values = np.expand_dims(values, tuple(axes))
    if out is None:
        return values[()]
    out[...] = values
    return out
