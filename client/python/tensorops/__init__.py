"""Gather, scatter and slice shared tensors on a tensorops server, with NumPy's indexing.

client = tensorops.connect("127.0.0.1:50051")
table = client.create("embeddings", array)
rows = table[ids]
table.put(ids, gradients, combiner="add")
"""

import sys

from . import _native
from ._attributes import Attributes
from ._batch import Batch, Result
from ._client import Client
from ._computation import Symbol, where
from ._connect import connect
from ._local import Local
from ._snapshots import Snapshot
from ._tensor import StoredTensor
from .errors import (
    AccessError,
    AlreadyExistsError,
    ConflictError,
    DeadlineError,
    Error,
    ForkError,
    InvalidArgumentError,
    NotFoundError,
    OutOfRangeError,
    ResourceExhaustedError,
    UnavailableError,
)

__all__ = [
    "AccessError",
    "AlreadyExistsError",
    "Attributes",
    "Batch",
    "Client",
    "ConflictError",
    "DeadlineError",
    "Error",
    "ForkError",
    "InvalidArgumentError",
    "NotFoundError",
    "OutOfRangeError",
    "ResourceExhaustedError",
    "Result",
    "Snapshot",
    "StoredTensor",
    "Symbol",
    "UnavailableError",
    "connect",
    "local",
    "where",
]
__version__ = _native.VERSION

local = Local()
# So that `from tensorops.local import take` works too.
sys.modules[f"{__name__}.local"] = local  # type: ignore[assignment]
