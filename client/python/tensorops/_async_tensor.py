"""A stored tensor's calls as coroutines."""

from collections.abc import Awaitable
from typing import Any

from ._access import TensorAccess
from ._aio import run_async
from ._arrays import Array
from ._attributes import AsyncAttributes
from ._operations import TensorOperations
from ._schema import Fields, Operation


class AsyncTensor(TensorOperations[Awaitable[Array]]):
    """A stored tensor's calls as coroutines: `await table.aio[ids]`."""

    def __init__(self, tensor: TensorAccess) -> None:
        self._tensor = tensor

    def _call(self, operation: Operation, args: tuple[Any, ...], fields: Fields) -> Any:
        return run_async(self._tensor._call, operation, args, fields)

    @property
    def attrs(self) -> AsyncAttributes:
        return AsyncAttributes(self._tensor)

    async def shape(self) -> tuple[int, ...]:
        return await run_async(lambda: self._tensor.shape)

    async def __getitem__(self, key: Any) -> Any:
        return (await run_async(self._tensor.read, key))[0]

    async def read(self, key: Any = ..., **options: Any) -> tuple[Any, int]:
        return await run_async(self._tensor.read, key, **options)

    async def write(self, key: Any, value: Any, **options: Any) -> int:
        return await run_async(self._tensor.write, key, value, **options)
