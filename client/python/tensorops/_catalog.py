"""Creates, opens, lists and deletes stored tensors."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ._arrays import Dtype, as_dtype, kind_order
from ._base_client import BaseClient
from ._casts import cast
from ._schema import OPERATIONS, Fields
from ._steps import pop_request_options, stored_name
from ._tensor import StoredTensor
from ._values import as_array
from .errors import (
    AlreadyExistsError,
    ConflictError,
    Error,
    from_status,
)


def _converts_on_server(source: StoredTensor, dtype: Any) -> bool:
    """Whether `convert`, which wraps and saturates, is known to give what `cast` would."""
    target = source.dtype if dtype is None else as_dtype(dtype)
    if source.size == 0 or np.can_cast(source.dtype, target):
        return True
    if source.dtype.kind == "c" or kind_order(source.dtype) > kind_order(target):
        return False
    extremes = cast([source.min(), source.max()], target, "the array")
    return bool(np.isfinite(extremes).all())


class CatalogClient(BaseClient):
    """The part of a client that gives out handles to stored tensors."""

    def create(
        self,
        name: str,
        array: Any = None,
        *,
        shape: int | Sequence[int] | None = None,
        dtype: Any = None,
        ephemeral: bool = False,
        overwrite: bool = False,
        exist_ok: bool = False,
        request_id: str | None = None,
        timeout: float | None = None,
        **fill: Any,
    ) -> StoredTensor:
        """Stores `array`, or makes a tensor of `shape` on the server.

        That is float32 zeros, unless `dtype` and `fill` say otherwise: `value=1`, or
        `uniform=(low, high)` or `normal=(mean, stddev)` with a `seed`. With `exist_ok`, a tensor
        that exists with this shape and dtype is opened, and keeps its values.
        """
        if overwrite and exist_ok:
            raise TypeError("give either overwrite or exist_ok")
        if (array is None) == (shape is None) or (array is not None and fill):
            raise TypeError("create() needs either an array, or a shape and how to fill it")
        tensor = StoredTensor(self, stored_name(name))
        fields: Fields = {"out": tensor._name, "ephemeral": ephemeral, "overwrite": overwrite}
        fields |= {"timeout": timeout, "request_id": request_id}
        if array is None:
            operation = "fill"
            fields |= fill | {"shape": shape, "dtype": "f32" if dtype is None else dtype}
        elif isinstance(array, StoredTensor) and _converts_on_server(array.refresh(), dtype):
            operation = "convert"
            fields |= {"operand": array, "dtype": array.dtype if dtype is None else dtype}
        else:
            operation = "copy"
            fields["operand"] = (
                as_array(array) if dtype is None else cast(array, as_dtype(dtype), "the array")
            )
        operand = fields.get("operand")
        wanted = as_dtype(fields.get("dtype", getattr(operand, "dtype", None)))
        try:
            self._call(OPERATIONS[operation], (), fields)
        except AlreadyExistsError:
            if not exist_ok:
                raise
            sizes = tuple(np.asarray(shape).ravel().tolist()) if operand is None else operand.shape
            return self._open_existing(tensor, wanted, sizes)
        try:
            return tensor.refresh()
        except Error as error:
            error.outcome = "applied"
            raise

    def __getitem__(self, name: str) -> StoredTensor:
        """Opens a stored tensor."""
        return StoredTensor(self, stored_name(name)).refresh()

    def __setitem__(self, name: str, tensor: StoredTensor) -> None:
        """Python calls this after `client[name] += x`, which has done its work by then."""
        is_handle = isinstance(tensor, StoredTensor) and tensor._client is self
        if not is_handle or tensor._name != stored_name(name):
            raise TypeError(f"to store a tensor, use create({name!r}, array, overwrite=True)")

    def __contains__(self, name: str) -> bool:
        return self._exists(stored_name(name))

    def __iter__(self) -> Iterator[str]:
        return (tensor.name for tensor in self.tensors())

    def __delitem__(self, name: str) -> None:
        self.delete(name)

    def tensors(self, prefix: str = "") -> list[StoredTensor]:
        """The stored tensors whose names start with `prefix`, in order."""
        descriptions = self._connect().tensors(prefix, self.timeout)
        return [
            StoredTensor(self, description["name"], description) for description in descriptions
        ]

    def delete(
        self,
        name: str | StoredTensor,
        *,
        if_versions: Mapping[Any, int] | None = None,
        request_id: str | None = None,
    ) -> None:
        message = pop_request_options({"if_versions": if_versions, "request_id": request_id})
        self._connect().delete(message | {"name": stored_name(name)}, self.timeout)

    def info(self) -> dict[str, Any]:
        """The server's version, memory use and limits."""
        return self._connect().info(self.timeout)

    def _open_existing(
        self, tensor: StoredTensor, dtype: Dtype, shape: tuple[int, ...]
    ) -> StoredTensor:
        """Opens a tensor of this type. It waits while the creator is still writing to shards."""
        give_up = time.monotonic() + self._settings["retry_time"]
        while True:
            try:
                self._connect().infer({"outputs": tensor._name}, {}, self.timeout)
                break
            except ConflictError as error:
                if not error.retry_later or time.monotonic() > give_up:
                    raise
                time.sleep(0.05)
        if (tensor.shape, tensor.dtype) == (shape, dtype):
            return tensor
        found, wanted = f"{tensor.dtype}{list(tensor.shape)}", f"{dtype}{list(shape)}"
        raise from_status(
            "ALREADY_EXISTS", f"{tensor._name} exists as {found}, not as {wanted}", "name_taken"
        )
