"""Notices when an assignment writes back what was just read, as `table[ids] += x` does."""

import contextlib
import operator
import threading
import weakref
from collections import deque
from typing import Any

import numpy as np

from ._arrays import Array

_MAX_SCALARS = 1024
_MAX_KEYS = 8

# An array's id, to a weak reference that removes the entry, and the version that was read.
_VersionsById = dict[int, tuple[Any, int]]


class RecentReads(threading.local):
    """The versions that this thread has read from one tensor, since it last wrote to it.

    `+=` changes a NumPy array in place, so the array is recognised by its identity. For a scalar,
    or with a JAX array on its right, it makes a new object, which is recognised by its index.
    """

    def __init__(self) -> None:
        self._arrays: _VersionsById = {}
        self._blocks: _VersionsById = {}
        self._keys: deque[tuple[Any, int]] = deque(maxlen=_MAX_KEYS)
        self._scalars: dict[tuple[int, ...], int] = {}

    def add(self, key: Any, value: Any, version: int) -> None:
        if type(value) is np.ndarray:
            _remember(self._arrays, value, version)
            self._keys.appendleft((key, version))
            return
        if len(self._scalars) == _MAX_SCALARS:
            del self._scalars[next(iter(self._scalars))]
        self._scalars[_integer_index(key)] = version

    def add_block(self, block: Array, version: int) -> None:
        """Stands for `add` of each of its rows, which are known by the array that they view."""
        _remember(
            self._blocks, block.base if isinstance(block.base, np.ndarray) else block, version
        )

    def version_read(self, key: Any, value: Any) -> int | None:
        if isinstance(value, np.ndarray):
            read = self._arrays.get(id(value)) or self._blocks.get(id(value.base))
            return read[1] if read else None
        if not hasattr(value, "__array__"):
            return None
        with contextlib.suppress(TypeError, KeyError):
            return self._scalars[_integer_index(key)]
        if isinstance(value, np.generic):
            return None
        return next((version for index, version in self._keys if index is key), None)

    def clear(self) -> None:
        self._arrays.clear()
        self._blocks.clear()
        self._keys.clear()
        self._scalars.clear()


def _remember(versions: _VersionsById, array: Array, version: int) -> None:
    identity = id(array)
    versions[identity] = weakref.ref(array, lambda _: versions.pop(identity, None)), version


def _integer_index(key: Any) -> tuple[int, ...]:
    return tuple(map(operator.index, key if isinstance(key, tuple) else (key,)))
