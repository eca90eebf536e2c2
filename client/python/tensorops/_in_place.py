"""Runs `ufunc(..., out=tensor)`, and so `tensor += x`, as one `map` on the server."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._access import TensorAccess
from ._arrays import Dtype, as_dtype, kind_order
from ._casts import cast_operand
from ._computation import Symbol, check_exponent
from ._indexing import broadcast_value
from ._promotion import is_python_number, loop_dtypes
from ._schema import OPERATIONS
from ._selection import Selection
from ._steps import Step
from ._values import as_array, exact_array, without_repeats
from .errors import InvalidArgumentError


def apply_in_place(tensor: TensorAccess, ufunc: Any, operands: Sequence[Any]) -> None:
    """As in NumPy, it computes in the operands' common dtype, and rounds only the result.

    `ufunc` may be any function that can be traced.
    """
    _write(tensor, ufunc, operands, lambda x: x if is_python_number(x) else as_array(x))


def apply_operator(tensor: TensorAccess, ufunc: Any, value: Any) -> None:
    """The same for an operator. It also takes integers of any dtype whose values fit the tensor."""
    _write(tensor, ufunc, [tensor, value], lambda x: _operator_value(tensor, ufunc, x))


def _operator_value(tensor: TensorAccess, ufunc: Any, value: Any) -> Any:
    array, dtype = exact_array(value), tensor.dtype
    # The protocol has no dtype for Python's objects, or for long doubles.
    can_send = array.dtype.char not in "OgG"
    if can_send and hasattr(value, "dtype"):
        # NumPy has no bitwise loop for uint64 with a signed dtype.
        with contextlib.suppress(TypeError):
            if _is_same_kind(loop_dtypes(ufunc, [tensor, array])[-1], dtype):
                return array
    # The cast refuses what does not fit, so it changes nothing for integers. Floats stay wide.
    narrowed = cast_operand(array, dtype, "the value")
    if dtype.kind in "biu" or not can_send:
        return narrowed
    return value if is_python_number(value) else array


def _is_same_kind(result: Dtype, out: Dtype) -> bool:
    """NumPy's rule for storing a result in `out`, extended to bfloat16."""
    return kind_order(result) <= kind_order(out) and (result.kind, out.kind) != ("i", "u")


def _write(
    tensor: TensorAccess, ufunc: Any, operands: Sequence[Any], convert: Callable[[Any], Any]
) -> None:
    """`convert` gives the array or Python number for an operand that the request must carry."""

    def is_beside(operand: Any) -> bool:
        client = operand._client if isinstance(operand, TensorAccess) else None
        return client is not None and client.address == tensor._client.address

    def is_target(operand: Any) -> bool:
        return is_beside(operand) and operand._name == tensor._name

    def send(stays_stored: Callable[[Any], bool]) -> None:
        values = [
            tensor if is_target(x) else x.refresh() if stays_stored(x) else convert(x)
            for x in operands
        ]
        _send_map(tensor, ufunc, values)

    if any(is_beside(operand) and not is_target(operand) for operand in operands):
        try:
            return tensor._as_own_write(lambda: send(is_beside))
        except (InvalidArgumentError, TypeError):
            # Shards refuse a second stored operand, and one may need a cast. It is then fetched.
            pass
    return tensor._as_own_write(lambda: send(lambda _: False))


def _send_map(tensor: TensorAccess, ufunc: Any, operands: Sequence[Any]) -> None:
    whole = Selection(..., tensor.shape)
    others = [_broadcastable(x, whole) for x in operands if x is not tensor]

    def function(old: Symbol, *symbols: Any) -> Any:
        rest = iter(symbols)
        arguments = [old if x is tensor else next(rest) for x in operands]
        # A ufunc of Python numbers alone gives a NumPy scalar, which is traced as a constant.
        result = ufunc(*arguments)
        if ufunc is np.power and isinstance(operands[1], np.ndarray):
            check_exponent(operands[1], result.dtype)
        if not _is_same_kind(as_dtype(result.dtype), old.dtype):
            raise TypeError(
                f"{ufunc.__name__} gives {result.dtype}, which a tensor of {old.dtype} cannot take"
            )
        return result

    inputs: dict[str, Any] = {}
    fields = {"operands": [tensor, *others], "computation": function}
    step = Step(OPERATIONS["map"], fields, inputs, tensor._client._resolve, in_place=True)
    step.store((), in_place=True)
    # The server checks that the operands broadcast, so rows appended meanwhile need no guard.
    tensor._client._execute({"steps": [step.message]}, inputs, False)


def _broadcastable(operand: Any, whole: Selection) -> Any:
    """Refuses an operand that would make the result larger, and sends no element twice."""
    if isinstance(operand, np.ndarray):
        return without_repeats(broadcast_value(operand, whole))
    if isinstance(operand, TensorAccess):
        np.broadcast_to(operand._stand_in(), whole.shape)
    return operand
