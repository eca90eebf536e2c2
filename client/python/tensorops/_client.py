"""A connection to a server, and its catalogue."""

from __future__ import annotations

import functools
import os
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from . import _native
from ._aio import AsyncClient
from ._arrays import Array, Dtype, as_array, as_dtype
from ._batch import Batch
from ._operations import Operations
from ._steps import OPERATIONS, Fields, Named, Operation, Step, stored_name, take_options
from ._tensor import StoredTensor
from .errors import ConflictError, NotFoundError, caused_by_versions, from_status

Path = str | os.PathLike[str]


def _notice_grpcio() -> None:
    # Some builds of grpcio share our gRPC library.
    if "grpc" in sys.modules:
        _native.notice_other_grpc_users()


os.register_at_fork(before=_notice_grpcio)


def _address_from(address: str | Sequence[str] | None) -> str:
    if address is None or isinstance(address, str):
        return address or os.environ.get("TENSOROPS_ADDRESS") or _native.DEFAULT_ADDRESS
    if isinstance(address, Sequence) and all(isinstance(entry, str) for entry in address):
        if not address:
            raise ValueError("the list of shards is empty")
        return ",".join(address) + ("," if len(address) == 1 else "")
    raise TypeError(
        f"the address must be a string such as '127.0.0.1:50051' or a list of them, not {address!r}"
    )


def _token_from(token: str | None, token_file: Path | None) -> str:
    if token is not None and token_file is not None:
        raise TypeError("give either token or token_file")
    return _native.choose_token(token, os.fspath(token_file or ""))


def _text_from(given: Path | None, variable: str) -> str:
    return os.environ.get(variable, "") if given is None else os.fspath(given)


def _switch_from(given: bool | None, variable: str) -> bool:
    """Takes the command line's spellings."""
    if given is not None:
        return bool(given)
    text = os.environ.get(variable, "").lower()
    if text in ("true", "t", "yes", "y", "on", "enable"):
        return True
    if text in ("false", "f", "no", "n", "off", "disable", ""):
        return False
    try:
        return int(text) > 0
    except ValueError:
        raise ValueError(f"${variable} is {text!r}, but must be true or false") from None


@functools.lru_cache(16)
def _shared_connection(settings: tuple[tuple[str, Any], ...]) -> _native.Connection:
    return _native.Connection(dict(settings))


def connect(
    address: str | Sequence[str] | None = None,
    *,
    token: str | None = None,
    token_file: Path | None = None,
    allow_clear_text_token: bool | None = None,
    tls: bool | None = None,
    tls_ca: Path | None = None,
    tls_cert: Path | None = None,
    tls_key: Path | None = None,
    tls_server_name: str | None = None,
    timeout: float | None = None,
    connect_time: float = 1,
    retry_time: float = 30,
) -> Client:
    """Makes a client, which connects at its first call.

    address: HOST:PORT or unix:PATH; by default $TENSOROPS_ADDRESS, or 127.0.0.1:50051.
        A list, or a string with commas, names shards: every tensor is split over them by rows.
    token, token_file: by default $TENSOROPS_TOKEN_FILE, or else $TENSOROPS_TOKEN. Without TLS a
        token goes only to this machine, unless allowed.
    tls_ca, tls_cert, tls_key: PEM files. Any of the `tls_` settings turns TLS on. They, `tls` and
        `allow_clear_text_token` default to variables such as $TENSOROPS_TLS_CA.
    timeout: the seconds that a call may take, unless it is given a `timeout` of its own.
    connect_time: how long a call waits for a server that this client has never reached.
    retry_time: how long a call is retried after it loses the server. A write is applied once.
    """
    settings = {
        "address": _address_from(address),
        "token": _token_from(token, token_file),
        "allow_clear_text_token": _switch_from(
            allow_clear_text_token, "TENSOROPS_ALLOW_CLEAR_TEXT_TOKEN"
        ),
        "tls": _switch_from(tls, "TENSOROPS_TLS"),
        "tls_ca": _text_from(tls_ca, "TENSOROPS_TLS_CA"),
        "tls_cert": _text_from(tls_cert, "TENSOROPS_TLS_CERT"),
        "tls_key": _text_from(tls_key, "TENSOROPS_TLS_KEY"),
        "tls_server_name": _text_from(tls_server_name, "TENSOROPS_TLS_SERVER_NAME"),
        "connect_time": float(connect_time),
        "retry_time": float(retry_time),
    }
    return Client(settings, timeout)


class Client(Operations[Array]):
    """Threads may share it. It pickles as its settings, the token included.

    Each operation is a method, whose operands are arrays, stored tensors or "@names". An update of
    a stored tensor runs in place, unless `in_place=False`, and `out=NAME` stores any result; both
    return None. Calls also take `timeout`, `if_versions`, `request_id`, `overwrite`, `ephemeral`.
    """

    def __init__(
        self, settings: dict[str, Any], timeout: float | None, shares: bool = False
    ) -> None:
        self._settings, self.timeout, self._shares = settings, timeout, shares
        self._lock = threading.Lock()
        self._connection: _native.Connection | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker may unpickle a copy for each task, and those copies share one connection.
        return Client, (self._settings, self.timeout, True)

    def __repr__(self) -> str:
        return f"<tensorops.Client {self.address}>"

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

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

    @property
    def aio(self) -> AsyncClient:
        return AsyncClient(self)

    def batch(self, **options: Any) -> Batch:
        """Collects steps, to run as one atomic request with these options."""
        return Batch(self, options)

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
        fields: Fields = {"out": tensor, "ephemeral": ephemeral, "overwrite": overwrite}
        fields |= {"timeout": timeout, "request_id": request_id}
        fields["if_versions"] = {} if overwrite else {tensor: 0}
        if array is None:
            operation = "fill"
            fields |= fill | {"shape": shape, "dtype": "f32" if dtype is None else dtype}
        elif isinstance(array, StoredTensor):
            operation = "convert"
            fields |= {"operand": array, "dtype": array.dtype if dtype is None else dtype}
        else:
            operation, array = "copy", as_array(array)
            fields["operand"] = (
                array if dtype is None else array.astype(as_dtype(dtype), copy=False)
            )
        made = fields.get("operand")
        wanted = as_dtype(fields.get("dtype", getattr(made, "dtype", None)))
        try:
            self._call(OPERATIONS[operation], (), fields)
        except ConflictError as error:
            if not caused_by_versions(error):
                raise
            if not exist_ok:
                message = f"{tensor._name} exists already: open it, or give overwrite=True"
                raise from_status("ALREADY_EXISTS", message) from None
            sizes = tuple(np.asarray(shape).ravel().tolist()) if made is None else made.shape
            return self._open_existing(tensor, wanted, sizes)
        return tensor.refresh()

    def __getitem__(self, name: str) -> StoredTensor:
        """Opens a stored tensor."""
        return StoredTensor(self, stored_name(name)).refresh()

    def __contains__(self, name: str) -> bool:
        try:
            self[name]
        except NotFoundError:
            return False
        return True

    def __iter__(self) -> Iterator[str]:
        return (tensor.name for tensor in self.tensors())

    def __delitem__(self, name: str) -> None:
        self.delete(name)

    def tensors(self, prefix: str = "") -> list[StoredTensor]:
        """The stored tensors whose names start with `prefix`, in order."""
        entries = self._connect().tensors(prefix, self.timeout)
        return [StoredTensor(self, entry["name"], entry) for entry in entries]

    def delete(
        self,
        name: str | StoredTensor,
        *,
        if_versions: Mapping[Any, int] | None = None,
        request_id: str | None = None,
    ) -> None:
        message = take_options({"if_versions": if_versions, "request_id": request_id})
        self._connect().delete(message | {"name": stored_name(name)}, self.timeout)

    def info(self) -> dict[str, Any]:
        """The server's version, memory use and limits."""
        return self._connect().info(self.timeout)

    def _open_existing(
        self, tensor: StoredTensor, dtype: Dtype, shape: tuple[int, ...]
    ) -> StoredTensor:
        """Waits for it to be whole, since its creator may still be writing to shards."""
        give_up = time.monotonic() + self._settings["retry_time"]
        while True:
            try:
                self._connect().infer({"outputs": tensor._name}, {}, self.timeout)
                break
            except ConflictError as error:
                if not error.retry_later or time.monotonic() > give_up:
                    raise
                time.sleep(0.05)
        if (tensor.refresh().dtype, tensor.shape) == (dtype, shape):
            return tensor
        found, wanted = f"{tensor.dtype}{list(tensor.shape)}", f"{dtype}{list(shape)}"
        raise from_status("ALREADY_EXISTS", f"{tensor._name} exists as {found}, not as {wanted}")

    def _connect(self) -> _native.Connection:
        if (connection := self._connection) is not None:
            return connection
        with self._lock:
            connection = self._connection = self._connection or (
                _shared_connection(tuple(self._settings.items()))
                if self._shares
                else _native.Connection(self._settings)
            )
        return connection

    def _pop_timeout(self, message: Fields) -> float | None:
        timeout: float | None = message.pop("timeout", None)
        return self.timeout if timeout is None else timeout

    def _execute(
        self, message: Fields, inputs: dict[str, Array], has_outputs: bool
    ) -> tuple[list[Array], dict[str, int]]:
        timeout = self._pop_timeout(message)
        outputs, versions, replayed = self._connect().execute(message, inputs, timeout)
        if replayed and has_outputs:
            raise from_status(
                "ABORTED", "the write was applied once, by an earlier try, whose outputs are lost"
            )
        return outputs, versions

    def _resolve(self, operand: Any) -> Named:
        if isinstance(operand, str):
            return StoredTensor(self, stored_name(operand))
        if not isinstance(operand, StoredTensor):
            raise TypeError("a batch's result can be an operand only in that batch: use its value")
        if operand._client is not self and operand._client.address != self.address:
            raise ValueError(f"{operand._name} is on {operand._client.address}, not {self.address}")
        return operand

    def _call(self, operation: Operation, args: tuple[Any, ...], fields: Fields) -> Any:
        out, in_place = fields.pop("out", None), fields.pop("in_place", None)
        message = take_options(fields)
        operation.bind(args, fields)
        inputs: dict[str, Array] = {}
        step = Step(operation, fields, inputs, self._resolve)
        stored = step.store(out, in_place)
        message["steps"] = [step.message]
        outputs = self._execute(message, inputs, not stored)[0]
        return None if stored else step.returned(outputs)
