"""A client's calls as coroutines."""

from collections.abc import Awaitable, Mapping
from typing import Any

from ._aio import run_async
from ._arrays import Array
from ._operations import Operations
from ._schema import Fields, Operation
from ._snapshots import Snapshot, SnapshotClient
from ._tensor import StoredTensor


class AsyncClient(Operations[Awaitable[Array]]):
    """A client's calls as coroutines: `await client.aio.take(table, ids)`."""

    def __init__(self, client: SnapshotClient) -> None:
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

    async def rename(self, names: Mapping[Any, Any], **options: Any) -> None:
        await run_async(self._client.rename, names, **options)

    async def snapshot(self, name: str, prefix: str = "", **options: Any) -> None:
        await run_async(self._client.snapshot, name, prefix, **options)

    async def snapshots(self) -> list[Snapshot]:
        return await run_async(self._client.snapshots)

    async def delete_snapshot(self, name: str, **options: Any) -> None:
        await run_async(self._client.delete_snapshot, name, **options)

    async def rollback(self, name: str, **options: Any) -> None:
        await run_async(self._client.rollback, name, **options)

    async def clone_snapshot(self, name: str, prefix: str, **options: Any) -> None:
        await run_async(self._client.clone_snapshot, name, prefix, **options)

    async def info(self) -> dict[str, Any]:
        return await run_async(self._client.info)
