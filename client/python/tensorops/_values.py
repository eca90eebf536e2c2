"""Takes in values of any library as NumPy arrays, exactly or not at all."""

import array as typed_arrays
import contextlib
import itertools
import numbers
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arrays import Array, as_dtype

_PYTHON_NUMBERS = frozenset({bool, int, float, complex})
# Sequences that NumPy reads whole, and not item by item.
_BUFFERS = (str, bytes, bytearray, memoryview, typed_arrays.array)


def as_array(value: Any) -> Array:
    """Shares the value's memory where it can."""
    array = exact_array(value)
    if array.dtype.kind != "O":
        return array
    if all(isinstance(number, int) for number in array.flat):
        raise OverflowError(
            f"no integer dtype holds numbers from {array.min()} to {array.max()}: to round them, "
            "make an array of floats"
        )
    raise ValueError("no dtype holds all of these numbers exactly: give a dtype to round them to")


def as_indices(value: Any) -> Array:
    array = as_array(value)
    # NumPy makes an empty list float64.
    return array.astype(np.int64) if array.size == 0 and not hasattr(value, "dtype") else array


def exact_array(value: Any) -> Array:
    """As `as_array`, but numbers that no dtype holds come back as an array of Python objects."""
    if type(value) is np.ndarray:
        array = value
    elif type(value) in _PYTHON_NUMBERS:
        array = np.asarray(value)
    elif type(value) is list or (isinstance(value, Sequence) and not isinstance(value, _BUFFERS)):
        array = _from_sequence(value)
    elif is_torch(value):
        array = _from_torch(value)
    elif columns := _columns_of(value):
        array = _from_sequence(columns).T
    elif hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        array = np.from_dlpack(value)
    elif _has_missing_values(value):
        raise ValueError(
            f"this {type(value).__name__} has masked or missing values, which a tensor cannot "
            "hold: fill them first, with filled(), fillna() or fill_null()"
        )
    else:
        array = np.asarray(value)
    return _from_objects(array) if array.dtype.kind == "O" else array


def without_repeats(array: Array) -> Array:
    """A view in which each dimension that was broadcast has size 1 again."""
    return array[(*(slice(None) if stride else slice(1) for stride in array.strides), ...)]


def is_torch(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def _from_torch(tensor: Any) -> Array:
    torch = sys.modules["torch"]
    if tensor.dtype != torch.bfloat16:
        return np.asarray(tensor.numpy(force=True))
    return _from_torch(tensor.detach().view(torch.int16)).view(as_dtype("bf16"))


def _columns_of(value: Any) -> list[Any]:
    """The columns of a table from pandas, Polars or Arrow, each of which has its own dtype."""
    if not hasattr(type(value), "columns"):
        return []
    if hasattr(type(value), "items"):
        return [column for _, column in value.items()]
    return list(value.get_columns() if hasattr(value, "get_columns") else value.columns)


def _has_missing_values(value: Any) -> bool:
    """Whether NumPy's conversion would drop a mask, or turn a null into NaN."""
    if isinstance(value, np.ndarray):
        return type(value) is not np.ndarray and bool(np.ma.is_masked(value))
    dtype: Any = getattr(value, "dtype", None)
    if hasattr(type(value), "null_count"):  # A property in Arrow, and a method in Polars.
        if value.null_count() if callable(value.null_count) else value.null_count:
            return True
        if hasattr(dtype, "inner"):  # Polars does not count the nulls inside a column's rows.
            return _has_missing_values(value.explode())
        # A dictionary array does not count the nulls among its dictionary's values.
        return hasattr(getattr(value, "type", None), "index_type") and None in value.to_pylist()
    if not hasattr(dtype, "na_value"):  # Only pandas' own dtypes have one.
        return False
    missing_is_nan = dtype.kind == "f" and isinstance(dtype.na_value, float)
    return not missing_is_nan and bool(np.any(value.isna()))


def _from_sequence(items: Sequence[Any]) -> Array:
    if not _holds_only_plain_values(items):
        items = [exact_array(item) for item in items]
    array = np.asarray(items)
    if array.dtype.type in (np.float64, np.complex128):
        # NumPy makes floats of 64-bit integers that stand beside floats or the other signedness.
        sizes = np.abs(array.real)
        if np.any((sizes >= 2.0**53) & (sizes <= 2.0**64)):
            return np.array(items, object)
    return array


def _holds_only_plain_values(items: Sequence[Any]) -> bool:
    """Whether nested lists hold only numbers and plain arrays, which have no mask to lose."""
    kinds = set(map(type, items))
    if kinds <= _PYTHON_NUMBERS:
        return True
    if kinds <= {list, tuple}:
        return _holds_only_plain_values(list(itertools.chain.from_iterable(items)))
    return all(
        kind is np.ndarray or issubclass(kind, np.generic) for kind in kinds - _PYTHON_NUMBERS
    )


def _from_objects(objects: Array) -> Array:
    """Gives Python numbers the first of NumPy's usual dtypes that holds them all, if any does."""
    values = [_python_number(item) for item in objects.flat]
    exact = np.array(values, object).reshape(objects.shape)
    if values and all(isinstance(value, bool) for value in values):
        return exact.astype(bool)
    if values and all(isinstance(value, int) for value in values):
        for limits in np.iinfo(np.int64), np.iinfo(np.uint64):
            if limits.min <= min(values) and max(values) <= limits.max:
                return exact.astype(limits.dtype)
        return exact
    with contextlib.suppress(OverflowError):
        floats = exact.astype(complex if any(isinstance(v, complex) for v in values) else float)
        # Python compares an integer with a float exactly. A NaN equals nothing, not even itself.
        if all(a == b or b != b for a, b in zip(values, floats.ravel().tolist(), strict=True)):
            return floats
    return exact


def _python_number(item: Any) -> Any:
    if isinstance(item, np.generic) or (type(item) is np.ndarray and item.ndim == 0):
        item = item.item()
    if not isinstance(item, numbers.Number):
        raise TypeError(f"a tensor holds only numbers, not {item!r:.80}")
    return item
