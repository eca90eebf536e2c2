"""Maps between the protocol's dtypes and NumPy's."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native

Array = NDArray[Any]
Dtype = np.dtype[Any]

_NAMES = _native.dtype_names()  # In the order of the protocol's numbers, which start at 1.
_NUMPY_PREFIXES = {
    "bool": "bool",
    "i": "int",
    "u": "uint",
    "f": "float",
    "bf": "bfloat",
    "c": "complex",
}
_NUMPY_NAMES = {
    name: re.sub(r"\D+", lambda kind: _NUMPY_PREFIXES[kind[0]], name) for name in _NAMES
}
_KIND_ORDER = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}

NUMBER_OF_DTYPE: dict[Dtype, int] = {}


class _DtypesByNumber(dict[int, Dtype]):
    """Filled on demand, so that only users of bfloat16 import ml_dtypes."""

    def __missing__(self, number: int) -> Dtype:
        name = _NUMPY_NAMES[_NAMES[number - 1]]
        if name == "bfloat16":
            import ml_dtypes  # noqa: F401  # Importing it registers the name with NumPy.
        dtype = self[number] = np.dtype(name)
        NUMBER_OF_DTYPE[dtype] = number
        return dtype


DTYPE_OF_NUMBER = _DtypesByNumber()


def dtype_name(dtype: Any) -> str:
    """The protocol's name for a dtype of any library. "i8" and "u8" mean what they do in NumPy."""
    if isinstance(dtype, str) and dtype in _NUMPY_NAMES and dtype not in ("i8", "u8"):
        return dtype
    if isinstance(dtype, np.dtype) and dtype in NUMBER_OF_DTYPE:
        return _NAMES[NUMBER_OF_DTYPE[dtype] - 1]
    text = str(dtype).removeprefix("torch.")
    if text not in _NUMPY_NAMES.values():
        text = np.dtype(dtype).name
    for name in _NAMES:
        if numpy_name(name) == text:
            return name
    raise TypeError(f"dtype {np.dtype(dtype)} is not one of {', '.join(_NUMPY_NAMES.values())}")


def numpy_name(name: str) -> str:
    """NumPy's name for the dtype that the protocol calls `name`. It does not import ml_dtypes."""
    return _NUMPY_NAMES[name]


def dtype_named(name: str) -> Dtype:
    """The dtype that the protocol calls `name`."""
    return DTYPE_OF_NUMBER[_NAMES.index(name) + 1]


def as_dtype(dtype: Any) -> Dtype:
    return dtype_named(dtype_name(dtype))


for _name in _NUMPY_NAMES.keys() - {"bf16"}:
    dtype_named(_name)


def native_copy(array: Array) -> Array:
    """An aligned copy in native byte order, for an array that the C++ client could not read."""
    # The first bfloat16 array needs no copy: its dtype was only missing from the table.
    known = len(NUMBER_OF_DTYPE)
    dtype = as_dtype(array.dtype)
    return array if len(NUMBER_OF_DTYPE) > known else array.astype(dtype, order="C")


_native.learn_dtypes(NUMBER_OF_DTYPE, DTYPE_OF_NUMBER, native_copy)


def kind_order(dtype: Dtype) -> int:
    """Ranks the kinds bool, integer, float and complex, in the order in which NumPy promotes."""
    if dtype.kind not in _KIND_ORDER:
        as_dtype(dtype)  # Refuses all but bfloat16, whose kind is "V".
    return _KIND_ORDER.get(dtype.kind, _KIND_ORDER["f"])
