"""A connection to a server, and the requests that run on it."""

import functools
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from . import _native
from ._arrays import Array
from ._changes import changes_of
from ._description import TensorDescription
from ._operations import Operations
from ._outs import requiring_free_names
from ._schema import Fields, Operation
from ._steps import Step, pop_request_options, stored_name
from .errors import Error, InvalidArgumentError, NotFoundError, from_status, leave_unsettled

Out = str | TensorDescription
# The outputs, the versions, and the first new row of each append step.
Reply = tuple[list[Array], dict[str, int], list[int]]


def _stored_names_in(value: Any) -> Iterator[str]:
    if isinstance(value, str) and value.startswith("@"):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _stored_names_in(item)


def _report_grpcio_before_fork() -> None:
    # Some builds of grpcio share our gRPC library, so its use also makes a forked child unsafe.
    if "grpc" in sys.modules:
        _native.notice_other_grpc_users()


os.register_at_fork(before=_report_grpcio_before_fork)


@functools.lru_cache(16)
def _shared_connection(settings: tuple[tuple[str, Any], ...]) -> _native.Connection:
    return _native.Connection(dict(settings))


class BaseClient(Operations[Array]):
    """The part of a client that handles and batches use."""

    def __init__(
        self, settings: dict[str, Any], timeout: float | None, shares_connection: bool = False
    ) -> None:
        self._settings, self.timeout, self._shares_connection = settings, timeout, shares_connection
        self._lock = threading.Lock()
        self._connection: _native.Connection | None = None

    def close(self) -> None:
        """Drops the connection, once calls in flight end. A later call makes a new one."""
        self._connection = None

    @property
    def address(self) -> str:
        return str(self._settings["address"])

    @property
    def shards(self) -> list[str]:
        """Their addresses; none for one server or a gateway."""
        entries = self.address.split(",") if "," in self.address else []
        return [entry.strip() for entry in entries if entry.strip()]

    def _describe(self, name: str) -> Fields:
        return self._connect().describe(name, self.timeout)

    def _exists(self, name: str) -> bool:
        try:
            self._describe(name)
        except NotFoundError:
            return False
        return True

    def _connect(self) -> _native.Connection:
        if (connection := self._connection) is not None:
            return connection
        with self._lock:
            connection = self._connection = self._connection or (
                _shared_connection(tuple(self._settings.items()))
                if self._shares_connection
                else _native.Connection(self._settings)
            )
        return connection

    def _pop_timeout(self, message: Fields) -> float | None:
        timeout: float | None = message.pop("timeout", None)
        return self.timeout if timeout is None else timeout

    def _execute(
        self, message: Fields, inputs: dict[str, Array], has_outputs: bool
    ) -> tuple[list[Array], dict[str, int]]:
        return self._send(message, inputs, has_outputs)[:2]

    def _send(self, message: Fields, inputs: dict[str, Array], has_outputs: bool) -> Reply:
        timeout = self._pop_timeout(message)
        try:
            reply = self._connect().execute(message, inputs, timeout)
        except InvalidArgumentError:
            # The request may have been made for a dtype that another process has since replaced.
            for name in _stored_names_in(message):
                changes_of(self.address, name).note_replacement()
            raise
        outputs, versions, first_rows, replayed = reply
        if replayed and has_outputs:
            raise from_status(
                "ABORTED",
                "the write was applied once, by an earlier try, whose outputs are lost",
                "outputs_lost",
                "applied",
            )
        return outputs, versions, first_rows

    def _store(
        self, message: Fields, inputs: dict[str, Array], has_outputs: bool, outs: Sequence[Out]
    ) -> Reply:
        """Executes a request that puts results in `outs`."""
        try:
            with requiring_free_names(message, outs, self._exists):
                return self._send(message, inputs, has_outputs)
        finally:
            # A request that failed may still have been applied.
            for out in outs:
                changes_of(self.address, stored_name(out)).note_replacement()

    def _check_outs(self, out: Any) -> list[Out]:
        """The names and handles in an `out=` argument."""
        outs = list(out) if isinstance(out, tuple | list) else [out]
        if not outs or not all(isinstance(each, Out) for each in outs):
            raise TypeError("`out` needs a name or a stored tensor for each result")
        return [each if isinstance(each, str) else self._resolve(each) for each in outs]

    def _resolve(self, operand: Any) -> TensorDescription:
        if isinstance(operand, str):
            return TensorDescription(self, stored_name(operand))
        if not isinstance(operand, TensorDescription):
            raise TypeError("a batch's result can be an operand only in that batch: use its value")
        if operand._client is not self and operand._client.address != self.address:
            raise ValueError(f"{operand._name} is on {operand._client.address}, not {self.address}")
        return operand

    def _call(self, operation: Operation, args: tuple[Any, ...], fields: Fields) -> Any:
        out, in_place = fields.pop("out", None), fields.pop("in_place", None)
        message = pop_request_options(fields)
        operation.bind(args, fields)
        inputs: dict[str, Array] = {}
        try:
            step = Step(operation, fields, inputs, self._resolve, in_place)
        except Error as error:
            leave_unsettled(error, message.get("request_id"))
            raise
        outs = () if out is None else self._check_outs(out)
        stored = step.store(outs, in_place)
        message["steps"] = [step.message]
        if not stored:
            return step.returned(self._execute(message, inputs, True)[0])
        if outs:
            self._store(message, inputs, False, outs)
            return None
        first_rows = self._send(message, inputs, False)[2]
        step.note_update()
        return first_rows[0] if operation.reports_first_row else None
