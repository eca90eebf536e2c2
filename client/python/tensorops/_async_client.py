"""A client's calls as coroutines."""

from collections.abc import Awaitable
from typing import Any

from ._aio import run_async
from ._arrays import Array
from ._catalog import CatalogClient
from ._operations import Operations
from ._schema import Fields, Operation
from ._tensor import StoredTensor


class AsyncClient(Operations[Awaitable[Array]]):
    """A client's calls as coroutines: `await client.aio.take(table, ids)`."""

    def __init__(self, client: CatalogClient) -> None:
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
