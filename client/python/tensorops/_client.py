"""The client that `connect` returns."""

from __future__ import annotations

from typing import Any

from ._async_client import AsyncClient
from ._batch import Batch
from ._snapshots import SnapshotClient


class Client(SnapshotClient):
    """Threads may share it. It pickles as its settings, the token included.

    Each operation is a method, whose operands are arrays, stored tensors or "@names". An update of
    a stored tensor runs in place, unless `in_place=False`, and `out=` stores any result; both
    return None, but for `append`, which gives the first new row's index.
    `out` is a handle or a name, and a name that is taken needs `overwrite=True`.
    Calls also take `timeout`, `if_versions`, `request_id` and `ephemeral`.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker may unpickle a copy for each task, and those copies share one connection.
        return Client, (self._settings, self.timeout, True)

    def __repr__(self) -> str:
        return f"<tensorops.Client {self.address}>"

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def aio(self) -> AsyncClient:
        return AsyncClient(self)

    def batch(self, **options: Any) -> Batch:
        """Collects steps, to run as one atomic request with these options."""
        return Batch(self, options)
