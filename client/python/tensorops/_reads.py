"""Notices when an assignment writes back what was just read, as `table[ids] += x` does."""

import operator
import threading
import weakref
from typing import Any

import numpy as np

_MOST_SCALARS = 1024


class RecentReads(threading.local):
    """The versions that this thread has read from one tensor, since it last wrote to it."""

    def __init__(self) -> None:
        self._arrays: dict[int, tuple[Any, int]] = {}
        # `+=` replaces a scalar, so that is known by its index instead.
        self._scalars: dict[tuple[int, ...], int] = {}

    def add(self, key: Any, value: Any, version: int) -> None:
        if type(value) is np.ndarray:
            arrays, identity = self._arrays, id(value)
            arrays[identity] = weakref.ref(value, lambda _: arrays.pop(identity, None)), version
            return
        if len(self._scalars) == _MOST_SCALARS:
            del self._scalars[next(iter(self._scalars))]
        self._scalars[_position(key)] = version

    def version_behind(self, key: Any, value: Any) -> int | None:
        if not isinstance(value, np.generic):
            return self._arrays.get(id(value), (None, None))[1]
        try:
            return self._scalars.get(_position(key))
        except TypeError:
            return None

    def clear(self) -> None:
        self._arrays.clear()
        self._scalars.clear()


def _position(key: Any) -> tuple[int, ...]:
    return tuple(map(operator.index, key if isinstance(key, tuple) else (key,)))
