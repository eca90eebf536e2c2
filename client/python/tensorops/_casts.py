"""Gives values a tensor's dtype. Floats are rounded, and any other change is refused."""

from typing import Any

import numpy as np

from ._arrays import Array, Dtype, kind_order
from ._values import exact_array


def cast(value: Any, dtype: Dtype, what: str) -> Array:
    """For values that are stored as they are, so that 2.0 is an integer. `what` is for errors."""
    array = exact_array(value)
    return array if array.dtype == dtype else _convert(array, dtype, what)


def cast_operand(value: Any, dtype: Dtype, what: str) -> Array:
    """For values that are computed with. As in NumPy's `+=`, a higher kind is always refused."""
    array = exact_array(value)
    if array.dtype == dtype:
        return array
    if array.size and array.dtype.kind != "O" and kind_order(array.dtype) > kind_order(dtype):
        raise TypeError(f"{what} is {array.dtype}, but must be {dtype}: convert it first")
    return _convert(array, dtype, what)


def _convert(array: Array, dtype: Dtype, what: str) -> Array:
    if array.size == 0:
        return np.empty(array.shape, dtype)
    if array.dtype.kind == "V" and np.can_cast(array.dtype, np.float32):
        array = array.astype(np.float32)  # One of ml_dtypes' narrow floats.
    if array.dtype.kind not in "biufcO":
        raise TypeError(f"{what} is {array.dtype}, but must be numbers")
    if array.dtype.kind == "c" and dtype.kind != "c":
        if array.imag.any():
            raise TypeError(f"{what} has an imaginary part, which {dtype} would drop")
        array = array.real
    return (_to_integers if dtype.kind in "biu" else _to_floats)(array, dtype, what)


def _to_integers(array: Array, dtype: Dtype, what: str) -> Array:
    if array.dtype.kind in "fO" and np.any(fractional := np.trunc(array) != array):
        raise TypeError(
            f"{what} holds {array[fractional][0]}, which {dtype} cannot: round it first"
        )
    if not np.can_cast(array.dtype, dtype):
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        for extreme in array.min(), array.max():
            if abs(float(extreme)) == np.inf or not low <= int(extreme) <= high:
                raise OverflowError(f"{what} holds {extreme}, which does not fit {dtype}")
    return array.astype(dtype)


def _to_floats(array: Array, dtype: Dtype, what: str) -> Array:
    if array.dtype.kind == "O":
        array = array.astype(complex if dtype.kind == "c" else float)
    if dtype.itemsize >= 4 and _is_plainly_within_float32(array):
        return array.astype(dtype)
    try:
        with np.errstate(all="ignore", over="raise"):
            rounded = array.astype(dtype)
        # A cast to bfloat16 does not report its overflow.
        if dtype.kind != "V" or np.array_equal(np.isinf(rounded), np.isinf(array)):
            return rounded
    except FloatingPointError:
        pass
    raise OverflowError(f"{what} holds a finite number that would be infinite as {dtype}")


def _is_plainly_within_float32(array: Array) -> bool:
    """A shortcut for small calls, to which `numpy.errstate` would add a tenth with NumPy 1."""
    if array.dtype.kind in "biu":
        return True
    return array.dtype.char == "d" and array.size <= 1024 and bool(np.vdot(array, array) < 1e76)
