"""NumPy's `sum`, `mean`, `min` and `max` methods, computed on the server."""

import operator
from typing import Any

import numpy as np

from ._access import TensorAccess
from ._arrays import as_dtype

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
        fields: dict[str, Any] = {"dimensions": axes, "combiner": "add" if name == "sum" else name}
        if result_dtype != tensor.dtype:
            fields["computation"] = lambda element: element.astype(result_dtype)
        values = tensor.reduce(**fields)
    if keepdims:
        values = np.expand_dims(values, tuple(axes))
    if out is None:
        return values[()]
    out[...] = values
    return out
