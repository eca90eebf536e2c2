"""NumPy's functions that select elements, written to fetch only those."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ._access import TensorAccess
from ._values import as_array, as_indices


def _take(
    a: TensorAccess, indices: Any, axis: int | None = None, out: Any = None, mode: str = "raise"
) -> Any:
    ids = as_indices(indices)
    ids = ids.astype(np.intp) if ids.dtype.kind == "b" else ids
    if ids.dtype.kind not in "iu":
        raise TypeError(f"the indices are {ids.dtype}, but must be integers")
    shape = a.shape
    if not shape or 0 in shape:
        return np.take(a._download(), ids, axis, out, mode)  # type: ignore[call-overload]
    # NumPy checks `axis` and `mode`, on an array of one element.
    np.take(np.zeros((1,) * a.ndim), 0, axis, mode=mode)  # type: ignore[call-overload]
    size = math.prod(shape) if axis is None else shape[axis]
    if mode != "raise":
        ids = ids.astype(np.uint64 if ids.dtype.kind == "u" else np.int64)
        bound = ids.dtype.type(size)
        ids = np.asarray(ids % bound if mode == "wrap" else ids.clip(0, ids.dtype.type(size - 1)))
    if axis is None:
        values = a.linear_gather(ids, wrap_negative=True)[()]
    else:
        values = a.read((*[slice(None)] * (axis % a.ndim), ids))[0]
    # NumPy's own take checks the shape and dtype of `out`.
    return values if out is None else np.take(values[None], 0, 0, out)


def _take_along_axis(arr: TensorAccess, indices: Any, axis: int | None = -1) -> Any:
    ids, shape = as_indices(indices), arr.shape
    if ids.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    if ids.ndim != (1 if axis is None else len(shape)):
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    if axis is None:
        return _take(arr, ids)
    sizes = list(shape)
    sizes[axis] = 1
    key = list(np.indices(sizes, sparse=True))
    key[axis] = ids
    return arr.read(tuple(key))[0]


def _compress(condition: Any, a: TensorAccess, axis: int | None = None, out: Any = None) -> Any:
    mask = as_array(condition)
    if mask.ndim != 1:
        raise ValueError("condition must be a 1-d array")
    return _take(a, np.flatnonzero(mask), axis, out)


PARTIAL_READS: dict[Any, Callable[..., Any]] = {
    np.take: _take,
    np.take_along_axis: _take_along_axis,
    np.compress: _compress,
}
