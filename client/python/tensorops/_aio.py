"""asyncio calls. Each waits on a thread, without the GIL, and ends when it is cancelled."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

from ._arrays import Array
from ._operations import Operations, TensorOperations
from ._steps import Fields, Operation
from .errors import from_status

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from ._client import Client
    from ._tensor import StoredTensor

T = TypeVar("T")

_MOST_CONCURRENT_CALLS = 64
_this_thread = threading.local()


@functools.cache
def _executor() -> Executor:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(_MOST_CONCURRENT_CALLS, "tensorops")


# A forked child has none of its parent's threads.
os.register_at_fork(after_in_child=_executor.cache_clear)


def raise_if_cancelled() -> None:
    """The C++ client calls this while it waits."""
    cancelled = getattr(_this_thread, "cancelled", None)
    if cancelled is not None and cancelled.is_set():
        raise from_status("CANCELLED", "the task was cancelled")


async def run_async(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    import asyncio  # It is slow to import, and most programs never need it.

    cancelled = threading.Event()

    def run() -> T:
        _this_thread.cancelled = cancelled
        return function(*args, **kwargs)

    try:
        return await asyncio.get_running_loop().run_in_executor(_executor(), run)
    finally:
        cancelled.set()


class AsyncClient(Operations[Awaitable[Array]]):
    """A client's calls as coroutines: `await client.aio.take(table, ids)`."""

    def __init__(self, client: Client) -> None:
        self._client = client

    def _call(self, operation: Operation, args: tuple[Any, ...], fields: Fields) -> Any:
        return run_async(self._client._call, operation, args, fields)

    async def create(self, name: str, array: Any = None, **options: Any) -> StoredTensor:
        return await run_async(self._client.create, name, array, **options)

    async def open(self, name: str) -> StoredTensor:
        return await run_async(self._client.__getitem__, name)

    async def delete(self, name: str | StoredTensor, **options: Any) -> None:
        await run_async(self._client.delete, name, **options)

    async def tensors(self, prefix: str = "") -> list[StoredTensor]:
        return await run_async(self._client.tensors, prefix)

    async def info(self) -> dict[str, Any]:
        return await run_async(self._client.info)


class AsyncTensor(TensorOperations[Awaitable[Array]]):
    """A stored tensor's calls as coroutines: `await table.aio[ids]`."""

    def __init__(self, tensor: StoredTensor) -> None:
        self._tensor = tensor

    def _call(self, operation: Operation, args: tuple[Any, ...], fields: Fields) -> Any:
        return run_async(self._tensor._call, operation, args, fields)

    async def __getitem__(self, key: Any) -> Any:
        return (await run_async(self._tensor.read, key))[0]

    async def read(self, key: Any = ..., **options: Any) -> tuple[Any, int]:
        return await run_async(self._tensor.read, key, **options)

    async def write(self, key: Any, value: Any, **options: Any) -> int:
        return await run_async(self._tensor.write, key, value, **options)
