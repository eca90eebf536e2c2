"""A stored tensor, used as a NumPy array is."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import numpy as np

from ._aio import AsyncTensor
from ._arrays import Array, Dtype, as_array, cast, dtype_named, is_torch, numpy_name
from ._computation import COMBINER_OF_UFUNC, trace_computation
from ._dask import to_dask
from ._indexing import broadcast_value, read_steps, shape_guard, write_steps
from ._operations import TensorOperations
from ._reads import RecentReads
from ._reductions import Axis, reduce_as_numpy
from ._selection import Selection
from ._steps import Fields, Named, Operation
from .errors import ConflictError, InvalidArgumentError, caused_by_versions, from_status

if TYPE_CHECKING:
    from ._client import Client

T = TypeVar("T")


class StoredTensor(Named, TensorOperations[Array]):
    """Indexing reads and writes as NumPy's does, except that a read is always a copy.

    Each operation is a method, and those that update run in place. Threads may share a handle, and
    it pickles with its client. `shape` and `dtype` are as last seen; indexing notices a change.
    """

    def __init__(self, client: Client, name: str, entry: Fields | None = None) -> None:
        self._client, self._name, self._entry = client, name, entry
        self._reads = RecentReads()
        self._lookup = [{"take": {"operand": name, "indices": "ids", "wrap_negative": True}}]

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredTensor, (self._client, self._name, self._entry)

    def __repr__(self) -> str:
        entry = self._entry
        described = f": {numpy_name(entry['dtype'])}{entry['shape']}" if entry else ""
        return f"<tensorops.StoredTensor {self._name}{described} on {self._client.address}>"

    def refresh(self) -> StoredTensor:
        """Asks the server for the shape and dtype again."""
        self._entry = self._client._connect().describe(self._name, self._client.timeout)
        return self

    def _known(self, field: str) -> Any:
        return (self._entry or self.refresh()._entry or {})[field]

    @property
    def name(self) -> str:
        return self._name[1:]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._known("shape"))

    @property
    def dtype(self) -> Dtype:
        return dtype_named(self._known("dtype"))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def ephemeral(self) -> bool:
        return bool(self._known("ephemeral"))

    @property
    def version(self) -> int:
        """As it is on the server now."""
        return int(self.refresh()._known("version"))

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
        version = self._reads.version_behind(key, value)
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

    def read(self, key: Any = ..., *, timeout: float | None = None) -> tuple[Any, int]:
        """`self[key]`, and the version that it came from; on shards, 0."""
        if type(key) is np.ndarray and key.ndim and key.dtype.kind in "iu" and self._known("shape"):
            # Taking rows needs nothing to be worked out here.
            message = {"steps": self._lookup, "timeout": timeout}
            outputs, versions = self._client._execute(message, {"ids": key}, True)
            return outputs[0], versions.get(self._name, 0)
        return self._with_current_type(lambda: self._read(key, timeout))

    def write(
        self,
        key: Any,
        value: Any,
        *,
        combiner: str | Callable[..., Any] | None = None,
        if_version: int | None = None,
        request_id: str | None = None,
        timeout: float | None = None,
    ) -> int:
        """`self[key] = value`, or with a combiner what `ufunc.at` does. Returns the new version."""
        options: Fields = {"timeout": timeout, "request_id": request_id}
        if if_version is not None:
            options["if_versions"] = {self._name: if_version}
        version = self._with_current_type(lambda: self._write(key, value, combiner, options))
        self._reads.clear()
        return version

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

    def _read(self, key: Any, timeout: float | None) -> tuple[Any, int]:
        selection = Selection(key, self.shape)
        if selection.is_empty:
            version = self._confirm_type()
            return np.empty(selection.shape, self.dtype), version
        outputs, version = self._run(read_steps(self._name, selection), {"timeout": timeout}, True)
        values = outputs[0].reshape(selection.shape)
        return values[()] if selection.is_scalar else values, version

    def _write(self, key: Any, value: Any, combiner: Any, options: Fields) -> int:
        selection = Selection(key, self.shape)
        if combiner is None:
            array = np.asarray(as_array(value) if is_torch(value) else value, self.dtype)
        else:
            array = cast(value, self.dtype, "the value")
        array = broadcast_value(array, selection)
        if selection.is_empty:
            return self._confirm_type()
        rule: Fields = {"combiner": COMBINER_OF_UFUNC.get(combiner, combiner)}
        if callable(rule["combiner"]):
            rule = {"computation": trace_computation(combiner, [self.dtype])}
        return self._run(write_steps(self._name, selection, array, rule), options, False)[1]

    def _run(
        self, request: tuple[list[Fields], dict[str, Array]], options: Fields, has_outputs: bool
    ) -> tuple[list[Array], int]:
        steps, inputs = request
        message = options | {"steps": shape_guard(self._name, self.shape) + steps}
        outputs, versions = self._client._execute(message, inputs, has_outputs)
        return outputs, versions.get(self._name, 0)

    def _type(self) -> tuple[Any, ...]:
        return self._known("dtype"), self.shape

    def _confirm_type(self) -> int:
        """For a selection of nothing, which sends no request. Gives the version."""
        if self._type() != self.refresh()._type():
            raise ValueError(f"{self._name} keeps changing its shape or dtype")
        return int(self._known("version"))

    def _with_current_type(self, call: Callable[[], T]) -> T:
        """Tries again if the call failed because the tensor now has another shape or dtype."""
        assumed = self._type()
        try:
            return call()
        except (IndexError, ValueError):
            if self.refresh()._type() == assumed:
                raise
        return call()

    def _call(self, operation: Operation, args: tuple[Any, ...], fields: Fields) -> Any:
        if operation.updates:
            self._reads.clear()
        return self._client._call(operation, (self, *args), fields)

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
        # Left undefined, they would rebind the name to an array, and write nothing.
        raise TypeError(
            "//=, %=, **= and @= cannot run on the server: read(), compute, and then write()"
        )

    __ifloordiv__ = __imod__ = __ipow__ = __imatmul__ = _refuse_in_place
