"""Turns a Python function of elements into the protocol's `computation`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ._arrays import Dtype, as_dtype, dtype_name, dtype_named, kind_order
from ._casts import cast, cast_operand
from ._promotion import common_dtype, is_python_number, loop_dtypes
from ._values import as_array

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
_OPCODE_OF_UFUNC = COMBINER_OF_UFUNC | {
    np.true_divide: "divide",
    np.floor_divide: "floor_divide",
    np.remainder: "remainder",
    np.sqrt: "sqrt",
    np.exp: "exp",
    np.log: "log",
    np.floor: "floor",
    np.ceil: "ceil",
    np.rint: "round",
    np.negative: "negate",
    np.absolute: "abs",
    np.invert: "not",
    np.left_shift: "shift_left",
    np.right_shift: "shift_right",
}
_OPCODE_OF_LOGICAL_UFUNC = {
    np.logical_and: "and",
    np.logical_or: "or",
    np.logical_xor: "xor",
    np.logical_not: "not",
}
_COMPARISONS = {np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal}
_COMPARISON_OPCODES = {ufunc.__name__ for ufunc in _COMPARISONS}
_OTHER_UFUNCS = {np.isnan, np.positive, np.square, np.power}
TRACEABLE_UFUNCS = {*_OPCODE_OF_UFUNC, *_OPCODE_OF_LOGICAL_UFUNC, *_COMPARISONS, *_OTHER_UFUNCS}
_REAL_OPCODES = {"exp", "log", "pow", "round"}
_BOOL, _UINT64, _FLOAT64 = np.dtype(bool), np.dtype(np.uint64), np.dtype(np.float64)


class Symbol(NDArrayOperatorsMixin):
    """One element, while a function is traced. It has Python's operators, and NumPy's functions for
    them, such as `numpy.sqrt`, `numpy.maximum` and `numpy.where`."""

    def __init__(self, trace: _Trace, name: str, dtype: Dtype) -> None:
        self._trace, self._name, self.dtype = trace, name, dtype

    def astype(self, dtype: Any) -> Symbol:
        return self._trace.value(self, as_dtype(dtype))

    def __bool__(self) -> bool:
        raise TypeError(
            "a traced function cannot branch on its values: use numpy.where, numpy.maximum, "
            "numpy.minimum, & and |, not if, max, min, `and` and `or`"
        )

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Symbol:
        if method != "__call__" or options:
            raise TypeError(f"a traced function can only call {ufunc.__name__} plainly")
        return self._trace.apply(ufunc, [_as_operand(x) for x in operands])

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.where:
            return where(*args)
        if function in (np.round, np.around):
            return _round(*args, **kwargs)
        return _clip(*args, **kwargs) if function is np.clip else NotImplemented

    def _not_in_place(self, other: Any) -> Any:
        # Python then uses the plain operator and rebinds the name, as it does for a NumPy scalar.
        return NotImplemented

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = _not_in_place
    __ifloordiv__ = __imod__ = _not_in_place
    __iand__ = __ior__ = __ixor__ = __ilshift__ = __irshift__ = _not_in_place


def where(condition: Any, if_true: Any, if_false: Any) -> Symbol:
    """`numpy.where`, for use in a traced function."""
    trace = _trace_of(condition, if_true, if_false)
    choices = [_as_operand(if_true), _as_operand(if_false)]
    dtype = common_dtype(choices)
    values = [trace.value(_as_operand(condition), _BOOL), *(trace.value(x, dtype) for x in choices)]
    return trace.emit("select", values, dtype)


def _clip(
    a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Symbol:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    trace = _trace_of(a, low, high)
    a = _as_operand(np.asarray(a) if is_python_number(a) else a)
    # NumPy ignores a Python integer as a bound if it lies beyond every value of the dtype.
    bounds = {
        op: _as_operand(bound)
        for op, bound, open_side in (("max", low, -1), ("min", high, 1))
        if bound is not None and _side_of_range(bound, a) != open_side
    }
    dtype = common_dtype([a, *bounds.values()])
    if dtype.kind == "V":
        dtype = np.dtype(np.float32)  # NumPy's clip has no loop for bfloat16.
    clipped = trace.value(a, dtype)
    for op, bound in bounds.items():
        clipped = trace.emit(op, [clipped, trace.value(bound, dtype)], dtype)
    return clipped


def _round(a: Symbol, decimals: int = 0) -> Any:
    if decimals != 0:
        raise TypeError("a traced function can only round to 0 decimals")
    return a if a.dtype.kind in "iu" else np.rint(a)


def check_exponent(exponent: Any, dtype: Dtype) -> None:
    """Raises NumPy's error for a power of `dtype`, where the exponent's values are known."""
    if dtype.kind in "iu" and np.any(exponent < 0):
        raise ValueError("Integers to negative integer powers are not allowed.")


def _trace_of(*operands: Any) -> _Trace:
    for operand in operands:
        if isinstance(operand, Symbol):
            return operand._trace
    raise TypeError("this is for a traced function's values: use numpy.where for others")


def _as_operand(value: Any) -> Any:
    """A symbol, a Python number, or an array of rank 0."""
    if isinstance(value, Symbol) or is_python_number(value):
        return value
    array = as_array(value)
    if array.ndim != 0:
        raise TypeError("a traced function's constants must be scalars: make the array an operand")
    return array.astype(as_dtype(array.dtype))


def _side_of_range(number: Any, other: Any) -> int:
    """-1 or 1 for a Python integer that is below or above the range of `other`'s dtype, or 0."""
    if type(number) is not int or is_python_number(other) or other.dtype.kind not in "iu":
        return 0
    limits = np.iinfo(other.dtype)
    return (number > limits.max) - (number < limits.min)


class _Trace:
    def __init__(self) -> None:
        self.instructions: list[dict[str, Any]] = []

    def emit(self, op: str, operands: Sequence[Symbol], dtype: Dtype, **value: Any) -> Symbol:
        if dtype.kind == "c" and op in _REAL_OPCODES:
            raise TypeError(f"the server has no {op} of complex values")
        name = f"v{len(self.instructions)}"
        names = [operand._name for operand in operands]
        self.instructions.append(
            {"name": name, "op": op, "operands": names, "dtype": dtype_name(dtype), **value}
        )
        return Symbol(self, name, dtype)

    def require_dtype(self, argument: Symbol) -> None:
        """Has the server refuse the function if a tensor's dtype is no longer the one traced."""
        uses = (each["op"] for each in self.instructions if argument._name in each["operands"])
        if all(op == "CONVERT" for op in uses):
            zero = self.value(np.zeros((), argument.dtype)[()], argument.dtype)
            self.emit("EQUAL", [argument, zero], _BOOL)

    def value(self, value: Any, dtype: Dtype) -> Symbol:
        if isinstance(value, Symbol):
            return value if value.dtype == dtype else self.emit("convert", [value], dtype)
        if is_python_number(value) and dtype.kind in "iu":
            value = cast(value, dtype, "a traced function's constant")
        number = np.array(value).astype(dtype).item()
        if dtype.kind == "b":
            return self.emit("constant", [], dtype, int_value=int(number))
        if dtype.kind in "iu":
            field = "int_value" if number < 0 else "uint_value"
            return self.emit("constant", [], dtype, **{field: number})
        parts = {"float_value": number.real, "imaginary_value": number.imag}
        return self.emit("constant", [], dtype, **parts)

    def result_name(self, result: Any, dtype: Dtype | None, what: str) -> str:
        """Names what a function returned, as `dtype` if it is to be written to such a tensor."""
        if result is None:
            raise TypeError(f"{what} returned None")
        result = _as_operand(result)
        if dtype is None:
            return self.value(result, common_dtype([result]))._name
        if not isinstance(result, Symbol):
            result = cast_operand(result, dtype, f"{what}'s result")
        if kind_order(result.dtype) > kind_order(dtype):
            raise TypeError(f"{what} gives {result.dtype} for a tensor of {dtype}: use astype")
        return self.value(result, dtype)._name

    def apply(self, ufunc: Any, operands: Sequence[Any]) -> Symbol:
        if ufunc is np.isnan:
            return self.compare(np.not_equal, operands[0], operands[0])
        if ufunc in _COMPARISONS:
            return self.compare(ufunc, *operands)
        if op := _OPCODE_OF_LOGICAL_UFUNC.get(ufunc):
            return self.emit(op, [self.value(x, _BOOL) for x in operands], _BOOL)
        if ufunc not in TRACEABLE_UFUNCS:
            raise TypeError(f"a traced function cannot use {ufunc.__name__}")
        if ufunc in (np.floor, np.ceil) and operands[0].dtype.kind in "biu":
            return self.value(operands[0], operands[0].dtype)
        dtype = loop_dtypes(ufunc, operands)[0]
        first = self.value(operands[0], dtype)
        if ufunc is np.positive:
            return first
        if ufunc in (np.square, np.power):
            return self.power(first, 2 if ufunc is np.square else operands[1])
        others = [self.value(x, dtype) for x in operands[1:]]
        return self.emit(_OPCODE_OF_UFUNC[ufunc], [first, *others], dtype)

    def power(self, base: Symbol, exponent: Any) -> Symbol:
        dtype = base.dtype
        if not isinstance(exponent, Symbol):
            check_exponent(exponent, dtype)
            # As in NumPy, these are faster and correctly rounded.
            if exponent == 2:
                return self.emit("multiply", [base, base], dtype)
            if exponent == 0.5:
                return self.emit("sqrt", [base], dtype)
            if exponent == -1:
                return self.emit("divide", [self.value(1, dtype), base], dtype)
        return self.emit("pow", [base, self.value(exponent, dtype)], dtype)

    def compare(self, ufunc: Any, left: Any, right: Any) -> Symbol:
        """Integers are compared by their true values, even if no dtype holds both."""
        sides = _side_of_range(left, right), _side_of_range(right, left)
        if any(sides):
            return self.value(ufunc(*sides), _BOOL)
        dtype = loop_dtypes(ufunc, [left, right])[0]
        kinds = ["" if is_python_number(x) else x.dtype.kind for x in (left, right)]
        if sorted(kinds) != ["i", "u"] or common_dtype([left, right]) != _FLOAT64:
            return self.emit(ufunc.__name__, [self.value(x, dtype) for x in (left, right)], _BOOL)
        signed, if_negative = (left, ufunc(-1, 0)) if kinds[0] == "i" else (right, ufunc(0, -1))
        unsigned = self.emit(ufunc.__name__, [self.value(x, _UINT64) for x in (left, right)], _BOOL)
        return where(self.compare(np.less, signed, 0), if_negative, unsigned)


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
    names = [
        trace.result_name(result, dtype, "the combiner")
        for result, dtype in zip(results, dtypes, strict=True)
    ]
    return {"instructions": trace.instructions, "results": names}


def trace_map(
    function: Callable[..., Any], dtypes: Sequence[Dtype], in_place: bool
) -> tuple[dict[str, Any], bool]:
    """The computation of a function of one element of each tensor, and whether it returns a tuple.

    With `in_place`, each result is converted to the dtype of the tensor that it will replace.
    """
    trace = _Trace()
    arguments = [Symbol(trace, f"x{i}", dtype) for i, dtype in enumerate(dtypes)]
    returned = function(*arguments)
    is_tuple = isinstance(returned, tuple | list)
    targets = dict(enumerate(dtypes)) if in_place else {}
    names = [
        trace.result_name(result, targets.get(i), "the function")
        for i, result in enumerate(returned if is_tuple else [returned])
    ]
    for argument in arguments:
        trace.require_dtype(argument)
    return {"instructions": trace.instructions, "results": names}, is_tuple


def map_result_dtype(computation: Mapping[str, Any], name: str, dtypes: Sequence[Dtype]) -> Dtype:
    """The dtype of a value in a map's computation, which may have been written by hand."""
    known = {f"x{i}": dtype for i, dtype in enumerate(dtypes)}
    try:
        for instruction in computation.get("instructions", ()):
            if dtype := instruction.get("dtype"):
                known[instruction["name"]] = dtype_named(dtype.lower().removeprefix("dtype_"))
            elif instruction["op"].lower().removeprefix("opcode_") in _COMPARISON_OPCODES:
                known[instruction["name"]] = _BOOL
            else:
                known[instruction["name"]] = known[listed(instruction["operands"])[-1]]
        return known[name]
    except LookupError as error:
        raise ValueError(f"the computation is incomplete: it lacks {error}") from None


def listed(names: str | Sequence[str]) -> list[str]:
    """In a message, a lone name stands for a list of one."""
    return [names] if isinstance(names, str) else list(names)
