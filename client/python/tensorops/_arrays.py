"""Maps between the protocol's dtypes and NumPy's, and takes in arrays of any library."""

import re
import sys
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


def is_torch(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def as_array(value: Any) -> Array:
    """Shares the value's memory where it can."""
    if type(value) is np.ndarray:
        return value
    if not is_torch(value):
        return np.asarray(value)
    torch = sys.modules["torch"]
    if value.dtype != torch.bfloat16:
        return np.asarray(value.numpy(force=True))
    return as_array(value.detach().view(torch.int16)).view(as_dtype("bf16"))


def as_indices(value: Any) -> Array:
    array = as_array(value)
    # NumPy makes an empty list float64.
    return array.astype(np.int64) if array.size == 0 and not hasattr(value, "dtype") else array


def kind_order(dtype: Dtype) -> int:
    """Ranks the kinds bool, integer, float and complex, in the order in which NumPy promotes."""
    if dtype.kind not in _KIND_ORDER:
        as_dtype(dtype)  # Refuses all but bfloat16, whose kind is "V".
    return _KIND_ORDER.get(dtype.kind, _KIND_ORDER["f"])


def cast(value: Any, dtype: Dtype, what: str) -> Array:
    """Rounds floats, but refuses to drop a fraction or an imaginary part, or to wrap an integer."""
    array = as_array(value)
    if array.dtype == dtype:
        return array
    if array.size and kind_order(array.dtype) > kind_order(dtype):
        raise TypeError(f"{what} is {array.dtype}, but must be {dtype}: convert it first")
    if array.size and dtype.kind in "iu" and not np.can_cast(array.dtype, dtype):
        limits = np.iinfo(dtype)
        for extreme in int(array.min()), int(array.max()):
            if not limits.min <= extreme <= limits.max:
                raise OverflowError(f"{what} holds {extreme}, which does not fit {dtype}")
    return array.astype(dtype)
