"""NumPy 2's rules for the dtypes of an expression, whichever NumPy is installed.

A Python number adapts to the dtype beside it. A NumPy scalar or an array has a dtype of its own.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arrays import Dtype, as_dtype, kind_order

_DEFAULT_DTYPES: dict[type, Dtype] = {
    int: np.dtype(np.int64),
    float: np.dtype(np.float64),
    complex: np.dtype(np.complex128),
}


def is_python_number(value: Any) -> bool:
    # Not isinstance, since numpy.float64 is a subclass of float.
    return type(value) in _DEFAULT_DTYPES


def common_dtype(operands: Sequence[Any]) -> Dtype:
    """As `numpy.result_type`. Each operand is a Python number, or has a `dtype`."""
    dtypes = [x.dtype for x in operands if not is_python_number(x)]
    common: Dtype = functools.reduce(_promote, dtypes or [np.dtype(bool)])
    for number in filter(is_python_number, operands):
        common = _with_number(common, number)
    return common


def loop_dtypes(ufunc: Any, operands: Sequence[Any]) -> list[Dtype]:
    """The dtypes that `ufunc` converts its operands to, and then its result's."""
    given = [common_dtype(operands) if is_python_number(x) else x.dtype for x in operands]
    return [as_dtype(dtype) for dtype in ufunc.resolve_dtypes((*given, None))]


def _promote(first: Dtype, second: Dtype) -> Dtype:
    try:
        return np.promote_types(first, second)
    except TypeError:
        # NumPy has no rule for bfloat16 with most dtypes, and its ufuncs then go through float32.
        return np.promote_types(np.float32, second if first.kind == "V" else first)


def _with_number(dtype: Dtype, number: Any) -> Dtype:
    default = _DEFAULT_DTYPES[type(number)]
    if dtype.kind == "V" and default.kind == "f":
        return np.dtype(np.float32)  # ml_dtypes widens bfloat16 beside a Python float.
    if kind_order(default) <= kind_order(dtype):
        return dtype
    return default if dtype.kind in "biu" else np.promote_types(dtype, np.complex64)
