"""NumPy's `sum`, `mean`, `min` and `max` methods, computed on the server."""

import operator
from typing import Any

import numpy as np

from ._access import TensorAccess
from ._arrays import as_dtype
from ._batch import Batch

Axis = int | tuple[int, ...] | None


def reduce_as_numpy(
    tensor: TensorAccess, name: str, axis: Axis, dtype: Any, out: Any, keepdims: bool
) -> Any:
    """What the array method `name` would give: sum, mean, min or max."""
    # NumPy checks the arguments and chooses the result's dtype, on an array of at most one element.
    sample = np.zeros([min(size, 1) for size in tensor.shape], tensor.dtype)
    options = {} if dtype is None else {"dtype": as_dtype(dtype)}
    result_dtype = getattr(sample, name)(axis, keepdims=True, **options).dtype
    given = range(tensor.ndim) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    axes = sorted(operator.index(dim) % tensor.ndim for dim in given if tensor.ndim)
    if tensor.size == 0:
        values = np.asarray(getattr(np.empty(tensor.shape, tensor.dtype), name)(axis, **options))
    else:
        batch = Batch(tensor._client, {})
        operand = tensor if result_dtype == tensor.dtype else batch.convert(tensor, result_dtype)
        combiner: Any = "add" if name == "sum" else name
        batch.reduce(operand, axes, combiner=combiner)
        [values] = batch.run()
    if keepdims:
        values = np.expand_dims(values, tuple(axes))
    if out is None:
        return values[()]
    out[...] = values
    return out
