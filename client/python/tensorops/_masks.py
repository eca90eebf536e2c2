"""Runs `tensor[tensor < x] = y` as one `map` on the server, so that the mask is never made."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._access import TensorAccess
from ._arrays import Array
from ._casts import cast
from ._computation import Symbol, where
from ._in_place import apply_in_place
from ._values import exact_array


def is_scalar(value: Any) -> bool:
    """Whether it is a number that a traced function can take as a constant."""
    if isinstance(value, np.generic):
        return value.dtype.kind in "biufc" and value.dtype.char not in "gG"
    return type(value) in (bool, int, float, complex)


@dataclass(frozen=True, eq=False)
class PendingMask:
    """A comparison with a scalar that is yet to be made. It lives only within one assignment."""

    tensor: TensorAccess
    compare: Callable[[Any, Any], Any]
    scalar: Any

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.compare(self.tensor._download(), self.scalar), dtype)

    def try_assign(self, target: TensorAccess, value: Any) -> bool:
        """Does `target[self] = value`, unless that needs the mask as an array."""
        source = self.tensor
        same = (target._client.address, target._name) == (source._client.address, source._name)
        if not same or isinstance(value, TensorAccess) or (new := exact_array(value)).ndim:
            return False

        def replace_where_true(old: Symbol) -> Symbol:
            return where(self.compare(old, self.scalar), cast(new, old.dtype, "the value"), old)

        apply_in_place(target, replace_where_true, [target])
        return True
