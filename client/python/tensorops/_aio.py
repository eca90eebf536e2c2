"""Runs a blocking call for asyncio on a thread, and ends it when its task is cancelled."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from .errors import from_status

if TYPE_CHECKING:
    from concurrent.futures import Executor

T = TypeVar("T")

_MAX_CONCURRENT_CALLS = 64
_this_thread = threading.local()


@functools.cache
def _executor() -> Executor:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(_MAX_CONCURRENT_CALLS, "tensorops")


# A forked child has none of its parent's threads, so it needs an executor of its own.
os.register_at_fork(after_in_child=_executor.cache_clear)


def raise_if_cancelled() -> None:
    """The native module calls this, by name, while it waits for a reply."""
    cancelled = getattr(_this_thread, "cancelled", None)
    if cancelled is not None and cancelled.is_set():
        raise from_status("CANCELLED", "the task was cancelled", "cancelled", "unknown")


async def run_async(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    import asyncio  # Imported late, since that is slow and most programs never need it.

    cancelled = threading.Event()

    def run() -> T:
        _this_thread.cancelled = cancelled
        return function(*args, **kwargs)

    try:
        return await asyncio.get_running_loop().run_in_executor(_executor(), run)
    finally:
        cancelled.set()
