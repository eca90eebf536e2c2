"""Reads and writes the part of a stored tensor that a NumPy index selects."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ._arrays import Array
from ._base_client import BaseClient
from ._casts import cast, cast_operand
from ._computation import COMBINER_OF_UFUNC, trace_computation
from ._description import TensorDescription
from ._indexing import StepsAndInputs, broadcast_value, read_steps, shape_guard, write_steps
from ._operations import TensorOperations
from ._reads import RecentReads
from ._schema import Fields, Operation
from ._selection import Selection
from .errors import AlreadyExistsError, Error, leave_unsettled

T = TypeVar("T")


class TensorAccess(TensorDescription, TensorOperations[Array]):
    """The part of a stored tensor's handle that sends requests."""

    _client: BaseClient

    def __init__(self, client: BaseClient, name: str, description: Fields | None = None) -> None:
        super().__init__(client, name, description)
        self._reads = RecentReads()
        self._take_rows_steps = [
            {"take": {"operand": name, "indices": "ids", "wrap_negative": True}}
        ]

    def read(self, key: Any = ..., *, timeout: float | None = None) -> tuple[Any, int]:
        """`self[key]`, and the version that it came from; on shards, 0."""
        is_ids = type(key) is np.ndarray and key.ndim and key.dtype.kind in "iu"
        if is_ids and self._described("shape"):
            # The server checks and wraps row ids itself, so this common read skips Selection.
            message = {"steps": self._take_rows_steps, "timeout": timeout}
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
        try:
            self._dtype_and_shape()
        except Error as error:
            leave_unsettled(error, request_id)
            raise
        return self._as_own_write(lambda: self._write(key, value, combiner, options))

    def _as_own_write(self, write: Callable[[], T]) -> T:
        """Runs a write, after which what this thread read earlier no longer counts as current."""
        result = self._with_current_type(write)
        self._note_write()
        self._reads.clear()
        return result

    def _download(self) -> Array:
        return self._client._execute({"outputs": self._name}, {}, True)[0][0]

    def _read(self, key: Any, timeout: float | None) -> tuple[Any, int]:
        selection = Selection(key, self.shape)
        if selection.is_empty:
            version = self._confirm_shape(selection)
            return np.empty(selection.shape, self.dtype), version
        request = read_steps(self._name, selection)
        outputs, version = self._run_with_shape_guard(
            selection, request, {"timeout": timeout}, True
        )
        values = outputs[0].reshape(selection.shape)
        return values[()] if selection.is_scalar else values, version

    def _write(self, key: Any, value: Any, combiner: Any, options: Fields) -> int:
        selection = Selection(key, self.shape)
        array = (cast if combiner is None else cast_operand)(value, self.dtype, "the value")
        array = broadcast_value(array, selection)
        if selection.is_empty:
            return self._confirm_shape(selection)
        rule: Fields = {"combiner": COMBINER_OF_UFUNC.get(combiner, combiner)}
        if callable(rule["combiner"]):
            rule = {"computation": trace_computation(combiner, [array.dtype])}
        request = write_steps(self._name, selection, array, rule)
        return self._run_with_shape_guard(selection, request, options, False)[1]

    def _run_with_shape_guard(
        self, selection: Selection, request: StepsAndInputs, options: Fields, has_outputs: bool
    ) -> tuple[list[Array], int]:
        steps, inputs = request
        # Another thread may have refreshed `self.shape` since the selection was worked out.
        message = options | {"steps": shape_guard(self._name, selection.tensor_shape) + steps}
        outputs, versions = self._client._execute(message, inputs, has_outputs)
        return outputs, versions.get(self._name, 0)

    def _confirm_shape(self, selection: Selection) -> int:
        """Stands in for the shape guard when nothing is selected. Returns the version."""
        description = self._fetch_description()
        if tuple(description["shape"]) != selection.tensor_shape:
            raise ValueError(f"{self._name} keeps changing its shape")
        return int(description["version"])

    def _dtype_and_shape(self) -> tuple[Any, ...]:
        return self._described("dtype"), self.shape

    def _with_current_type(self, call: Callable[[], T]) -> T:
        """Tries again if the call failed because the tensor now has another shape or dtype."""
        assumed = self._dtype_and_shape()
        try:
            return call()
        except (AlreadyExistsError, IndexError, OverflowError, TypeError, ValueError):
            if self.refresh()._dtype_and_shape() == assumed:
                raise
        return call()

    def _call(self, operation: Operation, args: tuple[Any, ...], fields: Fields) -> Any:
        if operation.updates or fields.get("in_place"):
            self._reads.clear()
        return self._client._call(operation, (self, *args), fields)
