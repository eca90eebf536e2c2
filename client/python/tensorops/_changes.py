"""Tells every handle of a tensor about the changes that this process makes to it."""

import os
import threading
import weakref


class Changes:
    """Each change puts a new object in a field, so that threads can compare it with no lock."""

    def __init__(self) -> None:
        self.last_write = object()
        #: The last write that may have changed the shape or dtype.
        self.last_replacement = object()

    def note_write(self) -> None:
        self.last_write = object()

    def note_replacement(self) -> None:
        self.last_write = self.last_replacement = object()


_by_tensor: weakref.WeakValueDictionary[tuple[str, str], Changes] = weakref.WeakValueDictionary()
_lock = threading.Lock()
# A child must not inherit the lock from a thread that it lacks.
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


def changes_of(address: str, name: str) -> Changes:
    """The record that this tensor's handles share, for as long as any of them lives."""
    with _lock:
        return _by_tensor.setdefault((address, name), Changes())


def names_in_use(address: str) -> list[str]:
    """The names on that server for which this process has handles."""
    with _lock:
        return [name for server, name in _by_tensor if server == address]
