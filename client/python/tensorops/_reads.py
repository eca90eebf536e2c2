"""Notices when an assignment writes back what was just read, as `table[ids] += x` does."""

import contextlib
import operator
import threading
import weakref
from collections import deque
from typing import Any

import numpy as np

_MAX_SCALARS = 1024
_MAX_KEYS = 8


class RecentReads(threading.local):
    """The versions that this thread has read from one tensor, since it last wrote to it.

    `+=` changes a NumPy array in place, so the array is recognised by its identity. For a scalar,
    or with a JAX array on its right, it makes a new object, which is recognised by its index.
    """

    def __init__(self) -> None:
        self._arrays: dict[int, tuple[Any, int]] = {}
        self._keys: deque[tuple[Any, int]] = deque(maxlen=_MAX_KEYS)
        self._scalars: dict[tuple[int, ...], int] = {}

    def add(self, key: Any, value: Any, version: int) -> None:
        if type(value) is np.ndarray:
            arrays, identity = self._arrays, id(value)
            arrays[identity] = weakref.ref(value, lambda _: arrays.pop(identity, None)), version
            self._keys.appendleft((key, version))
            return
        if len(self._scalars) == _MAX_SCALARS:
            del self._scalars[next(iter(self._scalars))]
        self._scalars[_integer_index(key)] = version

    def version_read(self, key: Any, value: Any) -> int | None:
        if isinstance(value, np.ndarray) or not hasattr(value, "dtype"):
            return self._arrays.get(id(value), (None, None))[1]
        with contextlib.suppress(TypeError, KeyError):
            return self._scalars[_integer_index(key)]
        if isinstance(value, np.generic):
            return None
        return next((version for read, version in self._keys if read is key), None)

    def clear(self) -> None:
        self._arrays.clear()
        self._keys.clear()
        self._scalars.clear()


def _integer_index(key: Any) -> tuple[int, ...]:
    return tuple(map(operator.index, key if isinstance(key, tuple) else (key,)))
