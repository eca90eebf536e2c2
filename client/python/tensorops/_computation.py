"""Turns a Python function of old and new values into the protocol's `computation`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ._arrays import Dtype, as_dtype, dtype_name, kind_order

COMBINER_OF_UFUNC: dict[Any, str] = {
    np.add: "add",
    np.subtract: "subtract",
    np.multiply: "multiply",
    np.minimum: "min",
    np.maximum: "max",
    np.bitwise_and: "and",
    np.bitwise_or: "or",
    np.bitwise_xor: "xor",
}
_ARITHMETIC = COMBINER_OF_UFUNC | {
    np.negative: "negate",
    np.absolute: "abs",
    np.invert: "not",
    np.left_shift: "shift_left",
    np.right_shift: "shift_right",
}
_ON_FLOATS = {np.true_divide: "divide", np.sqrt: "sqrt"}
_ON_BOOLS = {
    np.logical_and: "and",
    np.logical_or: "or",
    np.logical_xor: "xor",
    np.logical_not: "not",
}
_COMPARISONS = {np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal}
_BOOL, _FLOAT = np.dtype(bool), np.dtype(float)


class Symbol(NDArrayOperatorsMixin):
    """One element, while a combiner is traced. It has Python's operators, and NumPy's functions for
    them, such as `numpy.sqrt`, `numpy.maximum` and `numpy.where`."""

    def __init__(self, trace: _Trace, name: str, dtype: Dtype) -> None:
        self._trace, self._name, self.dtype = trace, name, dtype

    def astype(self, dtype: Any) -> Symbol:
        return self._trace.value(self, as_dtype(dtype))

    def __bool__(self) -> bool:
        raise TypeError(
            "a combiner cannot branch on its values: use numpy.where, numpy.maximum, "
            "numpy.minimum, & and |, not if, max, min, `and` and `or`"
        )

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Symbol:
        options.pop("out", None)  # From `old += new`, which only rebinds the name.
        if method != "__call__" or options:
            raise TypeError(f"a combiner can only call {ufunc.__name__} plainly")
        return self._trace.apply(ufunc, operands)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.where:
            return where(*args)
        if function is np.clip and len(args) == 3:
            return np.minimum(np.maximum(args[0], args[1]), args[2])
        return NotImplemented


def where(condition: Any, if_true: Any, if_false: Any) -> Symbol:
    """`numpy.where`, for use in a combiner."""
    trace = next(x._trace for x in (condition, if_true, if_false) if isinstance(x, Symbol))
    dtype = _common_dtype((if_true, if_false))
    values = [trace.value(condition, _BOOL), *(trace.value(x, dtype) for x in (if_true, if_false))]
    return trace.emit("select", values, dtype)


def _common_dtype(operands: Sequence[Any]) -> Dtype:
    """As NumPy's, where a constant widens the result only if it is of a higher kind."""
    dtypes = [x.dtype for x in operands if isinstance(x, Symbol)] or [_BOOL]
    common: Dtype = functools.reduce(np.promote_types, dtypes)
    for constant in (np.asarray(x) for x in operands if not isinstance(x, Symbol)):
        if kind_order(constant.dtype) > kind_order(common):
            common = np.promote_types(common, constant.dtype)
    return common


class _Trace:
    def __init__(self) -> None:
        self.instructions: list[dict[str, Any]] = []

    def emit(self, op: str, operands: Sequence[Symbol], dtype: Dtype, **value: Any) -> Symbol:
        name = f"v{len(self.instructions)}"
        names = [operand._name for operand in operands]
        self.instructions.append(
            {"name": name, "op": op, "operands": names, "dtype": dtype_name(dtype), **value}
        )
        return Symbol(self, name, dtype)

    def value(self, value: Any, dtype: Dtype) -> Symbol:
        if isinstance(value, Symbol):
            return value if value.dtype == dtype else self.emit("convert", [value], dtype)
        if np.ndim(value) != 0:
            raise TypeError("a combiner's constants must be scalars: pass an array as an operand")
        number = np.asarray(value).item()
        if dtype.kind == "b":
            return self.emit("constant", [], dtype, int_value=int(bool(number)))
        if dtype.kind in "iu":
            field = "int_value" if number < 0 else "uint_value"
            return self.emit("constant", [], dtype, **{field: int(number)})
        parts = {"float_value": number.real, "imaginary_value": number.imag}
        return self.emit("constant", [], dtype, **parts)

    def apply(self, ufunc: Any, operands: Sequence[Any]) -> Symbol:
        dtype = _common_dtype(operands)
        if ufunc is np.square:
            return self.power(operands[0], 2)
        if ufunc is np.power:
            return self.power(*operands)
        if ufunc is np.positive:
            return self.value(operands[0], dtype)
        if ufunc is np.isnan:
            return self.apply(np.not_equal, [operands[0]] * 2)
        if ufunc in _COMPARISONS:
            return self.emit(ufunc.__name__, [self.value(x, dtype) for x in operands], _BOOL)
        if ufunc in _ON_FLOATS and dtype.kind in "biu":
            dtype = _FLOAT
        if ufunc in _ON_BOOLS:
            dtype = _BOOL
        op = (_ARITHMETIC | _ON_FLOATS | _ON_BOOLS).get(ufunc)
        if op is None:
            raise TypeError(f"a combiner cannot use {ufunc.__name__}")
        return self.emit(op, [self.value(x, dtype) for x in operands], dtype)

    def power(self, base: Symbol, exponent: Any) -> Symbol:
        if isinstance(exponent, Symbol) or exponent not in (0.5, 2):
            raise TypeError("in a combiner, the exponent must be 2 or 0.5")
        return (
            self.apply(np.sqrt, [base]) if exponent == 0.5 else self.apply(np.multiply, [base] * 2)
        )


def trace_computation(function: Callable[..., Any], dtypes: Sequence[Dtype]) -> dict[str, Any]:
    """For one tensor, `function` maps (old, new) to a value. For several, all three are tuples."""
    trace = _Trace()
    old, new = (
        tuple(Symbol(trace, f"{age}{i}", dtype) for i, dtype in enumerate(dtypes))
        for age in ("old", "new")
    )
    results = (function(old[0], new[0]),) if len(dtypes) == 1 else function(old, new)
    if not isinstance(results, tuple | list) or len(results) != len(dtypes):
        raise TypeError(f"the combiner must return {len(dtypes)} values, one for each tensor")
    names = []
    for result, dtype in zip(results, dtypes, strict=True):
        if result is None:
            raise TypeError("the combiner returned None")
        if kind_order(found := _common_dtype([result])) > kind_order(dtype):
            raise TypeError(f"the combiner gives {found} for a tensor of {dtype}: use astype")
        names.append(trace.value(result, dtype)._name)
    return {"instructions": trace.instructions, "results": names}
