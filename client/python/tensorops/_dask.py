"""A stored tensor as a dask array."""

import math
from typing import Any

import numpy as np

from . import _native
from ._access import TensorAccess
from ._assumed_type import AssumedType


class _ChunkReader:
    """What dask slices. It uses `read`, so that storing a chunk back needs no version to match."""

    def __init__(self, tensor: TensorAccess) -> None:
        self.shape, self.dtype, self.ndim = tensor.shape, tensor.dtype, tensor.ndim
        self._tensor = tensor
        # Rows that are appended later are in no chunk.
        self._assumed = AssumedType.of(tensor._known_description())._replace(may_grow=True)

    def __getitem__(self, key: Any) -> Any:
        values = self._tensor.read(key)[0]
        # A read follows a change of shape or dtype, and the chunk would then not fit the others.
        if not self._assumed.holds_for(AssumedType.of(self._tensor._known_description())):
            raise ValueError(f"{self._tensor._name} has another shape or dtype than at to_dask()")
        return values


def to_dask(tensor: TensorAccess, rows: int | None) -> Any:
    import dask.array  # It is optional, and slow to import.

    if rows is not None and rows < 1:
        raise ValueError(f"rows is {rows}, but must be at least 1")
    source = _ChunkReader(tensor)
    chunks: tuple[tuple[int, ...], ...] = ()
    if source.shape:
        inner = source.shape[1:]
        rows = rows or _rows_per_chunk(math.prod(inner) * source.dtype.itemsize)
        sizes: list[int] = []
        for held in _native.rows_by_shard(source.shape[0], len(tensor._client.shards) or 1):
            sizes += _native.rows_by_shard(held, -(-held // rows))
        chunks = (tuple(sizes) or (0,), *((size,) for size in inner))
    # With no name, each array is new to dask, which would otherwise reuse old values.
    meta = np.empty((0,) * source.ndim, source.dtype)
    return dask.array.from_array(source, chunks, name=False, fancy=False, meta=meta)


def _rows_per_chunk(row_bytes: int) -> int:
    import dask.config
    import dask.utils

    max_bytes = int(dask.utils.parse_bytes(dask.config.get("array.chunk-size")))
    return max(max_bytes // max(row_bytes, 1), 1)
