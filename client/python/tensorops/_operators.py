"""Python's operators and conversions on a stored tensor.

In-place operators run on the server. The others download the tensor and leave the rest to NumPy.
"""

import operator
import sys
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

import numpy as np

from ._access import TensorAccess
from ._in_place import apply_operator
from ._masks import PendingMask, is_scalar
from ._statements import is_assigning_through_own_comparison

Tensor = TypeVar("Tensor", bound=TensorAccess)
Binary = Callable[[TensorAccess, Any], Any]


def _unary(function: Callable[[Any], Any]) -> Callable[[TensorAccess], Any]:
    return lambda self: function(self._download())


def _binary(function: Callable[[Any, Any], Any]) -> Binary:
    def apply(self: TensorAccess, other: Any) -> Any:
        array = self._download()
        return function(array, array if other is self else other)

    return apply


def _comparison(function: Callable[[Any, Any], Any]) -> Binary:
    compare_now = _binary(function)

    def apply(self: TensorAccess, other: Any) -> Any:
        caller = sys._getframe().f_back
        if caller and is_scalar(other) and is_assigning_through_own_comparison(caller):
            return PendingMask(self, function, other)
        return compare_now(self, other)

    return apply


def _with_reflection(function: Callable[[Any, Any], Any]) -> tuple[Binary, Binary]:
    return _binary(function), _binary(lambda array, other: function(other, array))


def _in_place(ufunc: Any) -> Callable[[Tensor, Any], Tensor]:
    def apply(self: Tensor, value: Any) -> Tensor:
        apply_operator(self, ufunc, value)
        return self

    return apply


def _to_number(convert: Callable[[Any], Any]) -> Callable[[TensorAccess], Any]:
    def apply(self: TensorAccess) -> Any:
        # For any size but 1 the values do not matter, so NumPy can refuse with no download.
        return convert(self._download() if self.refresh().size == 1 else self._stand_in())

    return apply


class TensorOperators(TensorAccess):
    __add__, __radd__ = _with_reflection(operator.add)
    __sub__, __rsub__ = _with_reflection(operator.sub)
    __mul__, __rmul__ = _with_reflection(operator.mul)
    __matmul__, __rmatmul__ = _with_reflection(operator.matmul)
    __truediv__, __rtruediv__ = _with_reflection(operator.truediv)
    __floordiv__, __rfloordiv__ = _with_reflection(operator.floordiv)
    __mod__, __rmod__ = _with_reflection(operator.mod)
    __divmod__, __rdivmod__ = _with_reflection(divmod)
    __pow__, __rpow__ = _with_reflection(operator.pow)
    __lshift__, __rlshift__ = _with_reflection(operator.lshift)
    __rshift__, __rrshift__ = _with_reflection(operator.rshift)
    __and__, __rand__ = _with_reflection(operator.and_)
    __or__, __ror__ = _with_reflection(operator.or_)
    __xor__, __rxor__ = _with_reflection(operator.xor)
    __lt__, __gt__ = _comparison(operator.lt), _comparison(operator.gt)
    __le__, __ge__ = _comparison(operator.le), _comparison(operator.ge)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __contains__ = _binary(operator.contains)
    __neg__, __pos__ = _unary(operator.neg), _unary(operator.pos)
    __abs__, __invert__ = _unary(operator.abs), _unary(operator.invert)

    # Defining __eq__ removes the hash, which a handle needs as a key of `if_versions`.
    __hash__ = object.__hash__

    __bool__, __index__ = _to_number(bool), _to_number(operator.index)
    __int__, __float__, __complex__ = _to_number(int), _to_number(float), _to_number(complex)
    item = _to_number(np.ndarray.item)

    __iadd__, __isub__ = _in_place(np.add), _in_place(np.subtract)
    __imul__, __itruediv__ = _in_place(np.multiply), _in_place(np.true_divide)
    __iand__, __ior__ = _in_place(np.bitwise_and), _in_place(np.bitwise_or)
    __ifloordiv__, __imod__ = _in_place(np.floor_divide), _in_place(np.remainder)
    __ipow__, __ixor__ = _in_place(np.power), _in_place(np.bitwise_xor)
    __ilshift__, __irshift__ = _in_place(np.left_shift), _in_place(np.right_shift)

    def __imatmul__(self, value: Any) -> NoReturn:
        # Without this method, Python would rebind the variable to an array and write nothing.
        raise TypeError("@= cannot run on the server: read(), compute, and then write()")
