"""Reads and writes the part of a stored tensor that a NumPy index selects."""

from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ._arrays import Array, dtype_named
from ._assumed_type import AssumedType
from ._base_client import BaseClient
from ._casts import cast, cast_operand
from ._computation import COMBINER_OF_UFUNC, trace_computation
from ._description import TensorDescription
from ._indexing import StepsAndInputs, broadcast_value, read_steps, write_steps
from ._operations import TensorOperations
from ._reads import RecentReads
from ._schema import Fields, Operation
from ._selection import Selection
from .errors import AlreadyExistsError, Error, from_status, leave_unsettled

T = TypeVar("T")

_MAX_TRIES = 24
_MAX_UNSETTLED_WRITES = 64


class TensorAccess(TensorDescription, TensorOperations[Array]):
    """The part of a stored tensor's handle that sends requests."""

    _client: BaseClient

    def __init__(self, client: BaseClient, name: str, description: Fields | None = None) -> None:
        super().__init__(client, name, description)
        self._reads = RecentReads()
        # A resend must be the same request, so it assumes what the write with its id assumed.
        self._unsettled: deque[tuple[str, AssumedType]] = deque(maxlen=_MAX_UNSETTLED_WRITES)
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
        return self._with_current_type(lambda assumed: self._read(key, assumed, timeout))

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
            self._known_description()
        except Error as error:
            leave_unsettled(error, request_id)
            raise
        version = self._with_current_type(
            lambda assumed: self._write(key, value, combiner, assumed, options),
            dict(self._unsettled).get(request_id) if request_id else None,
        )
        self._note_own_write()
        return version

    def _as_own_write(self, write: Callable[[], T]) -> T:
        """Runs a write that asks for the shape itself."""
        result = self._with_current_type(lambda _: write())
        self._note_own_write()
        return result

    def _note_own_write(self) -> None:
        """What this thread read earlier no longer counts as current."""
        self._note_write()
        self._reads.clear()

    def _change_attributes(self, change: Fields) -> None:
        self._client._execute({"attributes": [change | {"name": self._name}]}, {}, False)
        self._note_own_write()

    def _download(self) -> Array:
        return self._client._execute({"outputs": self._name}, {}, True)[0][0]

    def _read(self, key: Any, assumed: AssumedType, timeout: float | None) -> tuple[Any, int]:
        selection = Selection(key, assumed.shape)
        if selection.is_empty:
            return np.empty(selection.shape, dtype_named(assumed.dtype)), self._confirm(assumed)
        if assumed.is_fresh and (key is ... or (isinstance(key, slice) and key == slice(None))):
            # A download assumes no shape, so no further change can make it fail.
            message = {"outputs": self._name, "timeout": timeout}
            outputs, versions = self._client._execute(message, {}, True)
            return outputs[0], versions.get(self._name, 0)
        request = read_steps(self._name, selection)
        outputs, version = self._run_guarded(assumed, request, {"timeout": timeout}, True)
        values = outputs[0].reshape(selection.shape)
        # In a longer tensor the key may pick other rows, so a write must not rely on its version.
        version = assumed.version if assumed.may_grow else version
        return values[()] if selection.is_scalar else values, version

    def _write(
        self, key: Any, value: Any, combiner: Any, assumed: AssumedType, options: Fields
    ) -> int:
        selection = Selection(key, assumed.shape)
        array = (cast if combiner is None else cast_operand)(value, self.dtype, "the value")
        array = broadcast_value(array, selection)
        if selection.is_empty:
            return self._confirm(assumed)
        rule: Fields = {"combiner": COMBINER_OF_UFUNC.get(combiner, combiner)}
        if callable(rule["combiner"]):
            rule = {"computation": trace_computation(combiner, [array.dtype])}
        request = write_steps(self._name, selection, array, rule)
        try:
            return self._run_guarded(assumed, request, options, False)[1]
        except Error as error:
            if error.request_id:
                self._unsettled.append((error.request_id, assumed))
            raise

    def _run_guarded(
        self, assumed: AssumedType, request: StepsAndInputs, options: Fields, has_outputs: bool
    ) -> tuple[list[Array], int]:
        steps, inputs = request
        message = options | {"steps": assumed.guard(self._name) + steps}
        outputs, versions = self._client._execute(message, inputs, has_outputs)
        return outputs, versions.get(self._name, 0)

    def _confirm(self, assumed: AssumedType) -> int:
        """Stands in for the guard when nothing is selected. Returns the version."""
        if assumed.is_fresh:
            return assumed.version
        found = AssumedType.of(self._fetch_description())
        if not assumed.holds_for(found):
            raise from_status(
                "INVALID_ARGUMENT", f"{self._name} has another shape", "invalid_request"
            )
        return found.version

    def _with_current_type(
        self, call: Callable[[AssumedType], T], assumed: AssumedType | None = None
    ) -> T:
        """Tries again if the call failed because the tensor now has another shape or dtype."""
        assumed = assumed or AssumedType.of(self._known_description())
        for earlier_tries in range(_MAX_TRIES - 1):
            try:
                return call(assumed)
            except (AlreadyExistsError, IndexError, OverflowError, TypeError, ValueError) as error:
                found = AssumedType.of(self._fetch_description())
                # The server may have met another shape, which has since been swapped back.
                maybe_swapped = isinstance(error, Error) and found.version != assumed.version
                if assumed.holds_for(found) and not maybe_swapped:
                    raise
            is_growing = assumed.has_same_rows(found) and found.shape > assumed.shape
            assumed = found._replace(is_fresh=True, may_grow=is_growing and earlier_tries > 0)
        return call(assumed)

    def _call(self, operation: Operation, args: tuple[Any, ...], fields: Fields) -> Any:
        if not (operation.updates or fields.get("in_place")):
            return self._client._call(operation, (self, *args), fields)
        self._reads.clear()
        known = self._cached_description()
        try:
            return self._client._call(operation, (self, *args), fields.copy())
        except (OverflowError, TypeError, ValueError):
            # The values took the remembered dtype, and another tensor may have the name by now.
            if known is None or self._fetch_description()["dtype"] == known["dtype"]:
                raise
        return self._client._call(operation, (self, *args), fields)
