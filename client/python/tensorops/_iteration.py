"""Iterates over a stored tensor's rows, many to a call."""

import math
from collections.abc import Iterator
from typing import Any

from ._access import TensorAccess

_MAX_BLOCK_BYTES = 4 << 20
_BLOCK_GROWTH = 8


def iterate_rows(tensor: TensorAccess, positions: range) -> Iterator[Any]:
    """As in NumPy, a row shows what the loop's body has written to it in earlier turns.

    So a write by this process drops the rows that were read ahead. Blocks then grow again from one
    row, since a loop that writes once usually writes in every turn.
    """
    changes, shape = tensor._changes, tensor._known_shape
    row_bytes = math.prod(shape[1:]) * tensor.itemsize
    count = max_count = max(_MAX_BLOCK_BYTES // max(row_bytes, 1), 1)
    while positions:
        last_write, wanted = changes.last_write, positions[:count]
        stop = wanted.stop if wanted.stop >= 0 else None
        block, version = tensor.read(slice(wanted.start, stop, wanted.step))
        if block.shape != (len(wanted), *shape[1:]):
            raise RuntimeError(f"{tensor._name} changed its shape during iteration")
        tensor._reads.add_block(block, version)
        used = 0
        for row in block:
            yield row
            used += 1
            if changes.last_write is not last_write:
                break
        positions = positions[used:]
        count = min(count * _BLOCK_GROWTH, max_count) if changes.last_write is last_write else 1
