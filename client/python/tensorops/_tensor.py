"""A stored tensor, used as a NumPy array is."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np

from ._access import TensorAccess
from ._arrays import Array, numpy_name
from ._async_tensor import AsyncTensor
from ._dask import to_dask
from ._reductions import Axis, reduce_as_numpy
from .errors import ConflictError, InvalidArgumentError, caused_by_versions, from_status


class StoredTensor(TensorAccess):
    """Indexing reads and writes as NumPy's does, except that a read is always a copy.

    Each operation is a method, and those that update run in place. Threads may share a handle, and
    it pickles with its client. `shape` and `dtype` follow this process's own calls. Another
    process's change is noticed by indexing, and by `refresh`.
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

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a stored tensor must be copied to become an array")
        return np.asarray(self._client._execute({"outputs": self._name}, {}, True)[0][0], dtype)

    def __getitem__(self, key: Any) -> Any:
        value, version = self.read(key)
        self._reads.add(key, value, version)
        return value

    def __setitem__(self, key: Any, value: Any) -> None:
        version = self._reads.version_read(key, value)
        try:
            self.write(key, value, if_version=version)
        except (ConflictError, InvalidArgumentError) as error:
            if not caused_by_versions(error):
                raise
            changed = "has changed" if version else "is sharded, and may have changed"
            raise from_status(
                error.code,
                f"{self._name} {changed} since these values were read, so writing them back "
                'could lose that update. Use put(ids, x, combiner="add") or numpy.add.at, which '
                "are atomic; or write(key, value), to overwrite regardless",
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

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        if method == "at" and operands[0] is self:
            if len(operands) == 3:
                self.write(operands[1], operands[2], combiner=ufunc)
            else:
                zero = np.zeros((), self.dtype)
                self.write(operands[1], zero, combiner=lambda old, _: ufunc(old))
            return None
        if any(isinstance(out, StoredTensor) for out in options.get("out", ())):
            raise TypeError("a stored tensor cannot be `out`: assign to it, or use ufunc.at")
        arrays = (np.asarray(x) if isinstance(x, StoredTensor) else x for x in operands)
        return getattr(ufunc, method)(*arrays, **options)

    def _combine(self, value: Any, ufunc: Any) -> StoredTensor:
        self.write(..., value, combiner=ufunc)
        return self

    def __iadd__(self, value: Any) -> StoredTensor:
        return self._combine(value, np.add)

    def __isub__(self, value: Any) -> StoredTensor:
        return self._combine(value, np.subtract)

    def __imul__(self, value: Any) -> StoredTensor:
        return self._combine(value, np.multiply)

    def __itruediv__(self, value: Any) -> StoredTensor:
        return self._combine(value, np.true_divide)

    def __iand__(self, value: Any) -> StoredTensor:
        return self._combine(value, np.bitwise_and)

    def __ior__(self, value: Any) -> StoredTensor:
        return self._combine(value, np.bitwise_or)

    def __ixor__(self, value: Any) -> StoredTensor:
        return self._combine(value, np.bitwise_xor)

    def __ilshift__(self, value: Any) -> StoredTensor:
        return self._combine(value, np.left_shift)

    def __irshift__(self, value: Any) -> StoredTensor:
        return self._combine(value, np.right_shift)

    def _refuse_in_place(self, value: Any) -> NoReturn:
        # Without these methods, Python would rebind the variable to an array and write nothing.
        raise TypeError(
            "//=, %=, **= and @= cannot run on the server: read(), compute, and then write()"
        )

    __ifloordiv__ = __imod__ = __ipow__ = __imatmul__ = _refuse_in_place
