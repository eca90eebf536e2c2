"""A stored tensor, used as a NumPy array is."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ._arrays import Array, as_dtype, numpy_name
from ._async_tensor import AsyncTensor
from ._attributes import Attributes
from ._dask import to_dask
from ._dlpack import CPU_DEVICE, to_capsule
from ._iteration import iterate_rows
from ._masks import PendingMask
from ._numpy_functions import apply_function, apply_ufunc
from ._operators import TensorOperators
from ._reductions import Axis, reduce_as_numpy
from .errors import ConflictError, InvalidArgumentError, from_status


class StoredTensor(TensorOperators):
    """Indexing reads and writes as NumPy's does, except that a read is always a copy.

    Each operation is a method, and those that update run in place. Threads may share a handle, and
    it pickles with its client. `shape` and `len` ask the server each time. `dtype` and `ndim`
    are remembered: another process's change is noticed by those, by indexing and by `refresh`.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredTensor, (self._client, self._name, self._cached_description())

    def __repr__(self) -> str:
        description = self._cached_description()
        described = (
            f": {numpy_name(description['dtype'])}{description['shape']}" if description else ""
        )
        return f"<tensorops.StoredTensor {self._name}{described} on {self._client.address}>"

    @property
    def aio(self) -> AsyncTensor:
        return AsyncTensor(self)

    @property
    def attrs(self) -> Attributes:
        """A mutable mapping of JSON values, which is kept with the tensor."""
        return Attributes(self)

    @attrs.setter
    def attrs(self, values: Mapping[str, Any]) -> None:
        self.attrs.put(values)

    def __len__(self) -> int:
        if not (shape := self.shape):
            raise TypeError("len() of unsized object")
        return shape[0]

    def __iter__(self) -> Iterator[Any]:
        return iterate_rows(self, range(len(self)))

    def __reversed__(self) -> Iterator[Any]:
        return iterate_rows(self, range(len(self))[::-1])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a stored tensor must be copied to become an array")
        return np.asarray(self._download(), dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        return apply_ufunc(ufunc, method, operands, options)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return apply_function(function, args, kwargs)

    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        """NumPy, whose functions take a stored tensor."""
        array: Any = np.empty(0)
        return np if api_version is None else array.__array_namespace__(api_version=api_version)

    def __dlpack__(self, *, copy: bool | None = None, **options: Any) -> Any:
        if copy is False:
            raise BufferError("a stored tensor must be copied to become an array")
        return to_capsule(self._download(), options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return CPU_DEVICE

    @property
    def device(self) -> str:
        """Where reads arrive."""
        return "cpu"

    def to_device(self, device: Any, /, *, stream: Any = None) -> StoredTensor:
        if device != self.device:
            raise TypeError(f"a stored tensor cannot move to {device!r}: move numpy.asarray(it)")
        return self

    @property
    def T(self) -> Array:
        return self._download().T

    @property
    def mT(self) -> Array:
        return self._download().swapaxes(-1, -2)

    def astype(self, dtype: Any, **options: Any) -> Any:
        return self._download().astype(as_dtype(dtype), **{"copy": False} | options)

    def tolist(self) -> Any:
        return self._download().tolist()

    def __getitem__(self, key: Any) -> Any:
        value, version = self.read(key)
        self._reads.add(key, value, version)
        return value

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(key, PendingMask):
            if key.try_assign(self, value):
                return
            key = np.asarray(key)
        version = self._reads.version_read(key, value)
        try:
            self.write(key, value, if_version=version)
        except (ConflictError, InvalidArgumentError) as error:
            if error.cause not in ("version_conflict", "versions_on_shards"):
                raise
            changed = "has changed" if version else "is sharded, and may have changed"
            raise from_status(
                error.code,
                f"{self._name} {changed} since these values were read, so writing them back "
                'could lose that update. Use put(ids, x, combiner="add") or numpy.add.at, which '
                "are atomic; or write(key, value), to overwrite regardless",
                error.cause,
            ) from None

    def to_dask(self, rows: int | None = None) -> Any:
        """A dask array, none of whose chunks crosses from one shard to the next.

        A chunk has whole rows: at most `rows`, or by default what fits in dask's chunk size.
        """
        return to_dask(self, rows)

    def sum(
        self, axis: Axis = None, dtype: Any = None, out: Any = None, keepdims: bool = False
    ) -> Any:
        return reduce_as_numpy(self.refresh(), "sum", axis, dtype, out, keepdims)

    def mean(
        self, axis: Axis = None, dtype: Any = None, out: Any = None, keepdims: bool = False
    ) -> Any:
        return reduce_as_numpy(self.refresh(), "mean", axis, dtype, out, keepdims)

    def min(self, axis: Axis = None, out: Any = None, keepdims: bool = False) -> Any:
        return reduce_as_numpy(self.refresh(), "min", axis, None, out, keepdims)

    def max(self, axis: Axis = None, out: Any = None, keepdims: bool = False) -> Any:
        return reduce_as_numpy(self.refresh(), "max", axis, None, out, keepdims)
