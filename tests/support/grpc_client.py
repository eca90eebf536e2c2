"""A client made of stock grpcio and the .proto files alone, with gRPC's default limits."""

from __future__ import annotations

import functools
import queue
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc
import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

ROOT = Path(__file__).resolve().parents[2]
CHUNK_BYTES = 1 << 20
TIMEOUT = 120

# NumPy has no bf16, so it comes back as its bits.
DTYPES = {
    "BOOL": "?", "I8": "i1", "I16": "i2", "I32": "i4", "I64": "i8", "U8": "u1", "U16": "u2",
    "U32": "u4", "U64": "u8", "F16": "f2", "F32": "f4", "F64": "f8", "C64": "c8", "C128": "c16",
    "BF16": "u2",
}  # fmt: skip
CODE_NAMES = {code.value[0]: code.name for code in grpc.StatusCode}


@functools.cache
def _pool() -> Any:
    folders = [ROOT / "proto", ROOT / "server" / "rpc" / "protos"]
    files = ["tensorops/v1/service.proto", "health.proto", "reflection.proto"]
    with tempfile.NamedTemporaryFile() as out:
        includes = [f"-I{folder}" for folder in folders]
        subprocess.run(
            ["protoc", *includes, "--include_imports", "-o", out.name, *files], check=True
        )
        descriptors = descriptor_pb2.FileDescriptorSet.FromString(out.read())
    pool = descriptor_pool.DescriptorPool()
    for file in descriptors.file:
        pool.Add(file)
    return pool


@functools.cache
def message_class(name: str) -> Any:
    """`name` is a full name, or one in tensorops.v1."""
    descriptor = _pool().FindMessageTypeByName(name if "." in name else f"tensorops.v1.{name}")
    if hasattr(message_factory, "GetMessageClass"):
        return message_factory.GetMessageClass(descriptor)
    return message_factory.MessageFactory(_pool()).GetPrototype(descriptor)


def _enum_name(enum: str, number: int) -> str:
    return str(_pool().FindEnumTypeByName(f"tensorops.v1.{enum}").values_by_number[number].name)


def request(
    inputs: Mapping[str, Any] | list[Any] | None = None, streamed: bool = False, **fields: Any
) -> Any:
    """An ExecuteRequest from JSON fields. `inputs` is JSON too, or maps names to arrays."""
    if isinstance(inputs, list):
        return json_format.ParseDict(
            {"inputs": inputs, **fields}, message_class("ExecuteRequest")()
        )
    message = json_format.ParseDict(fields, message_class("ExecuteRequest")())
    for name, value in (inputs or {}).items():
        array = np.asarray(value)
        dtype = next(name for name, code in DTYPES.items() if array.dtype == code)
        values = {"streamed": True} if streamed else {"data": array.tobytes()}
        message.inputs.add(name=name, dtype=f"DTYPE_{dtype}", shape=array.shape, **values)
    return message


def session_messages(
    inputs: Mapping[str, Any] = {}, chunk: int = CHUNK_BYTES, **fields: Any
) -> Iterator[Any]:
    """A request whose inputs follow in messages of `chunk` bytes."""
    yield request(inputs, streamed=True, **fields)
    for value in inputs.values():
        data = np.ascontiguousarray(value).reshape(-1).view("u1")
        for start in range(0, len(data), chunk):
            yield message_class("ExecuteRequest")(data=data[start : start + chunk].tobytes())


class Refused(Exception):
    """`error` is the server's Error message, which is empty if gRPC itself failed the call."""

    def __init__(self, code: str, message: str, reason: str | None, error: Any) -> None:
        super().__init__(f"{code}: {message}")
        self.code, self.message, self.reason, self.error = code, message, reason, error
        self.cause = _enum_name("Cause", error.cause)
        self.outcome = _enum_name("Outcome", error.outcome)

    @staticmethod
    def of(error: Any) -> Refused:
        trailers = dict(error.trailing_metadata() or ())
        details = message_class("Error").FromString(trailers.get("tensorops-error-bin", b""))
        reason = trailers.get("tensorops-reason")
        return Refused(error.code().name, error.details(), reason, details)


@dataclass
class Reply:
    outputs: dict[str, Any]
    versions: dict[str, int]
    replayed: bool

    @property
    def output(self) -> Any:
        (only,) = self.outputs.values()
        return only


def read_reply(messages: Iterable[Any]) -> Reply:
    """Reads up to the message marked `last`."""
    head, payload = None, bytearray()
    try:
        for message in messages:
            head = head or message
            payload += message.data
            if message.last:
                break
        else:
            raise EOFError("the stream ended with no message marked last")
    except grpc.RpcError as error:
        raise Refused.of(error) from None
    if message.HasField("error"):
        failure = message.error
        reason = _enum_name("Reason", failure.reason)
        raise Refused(CODE_NAMES[failure.code], failure.message, reason, failure)
    outputs, offset = {}, 0
    for tensor in head.outputs:
        dtype = DTYPES[_enum_name("Dtype", tensor.dtype).removeprefix("DTYPE_")]
        if tensor.streamed:
            array = np.frombuffer(payload, dtype, int(np.prod(tensor.shape)), offset)
            offset += array.nbytes
            outputs[tensor.name] = array.reshape(tuple(tensor.shape))
        else:
            outputs[tensor.name] = list(tensor.ints or tensor.floats)
    assert offset == len(payload)
    return Reply(outputs, dict(head.versions), head.replayed)


class Session:
    """One Session stream. Requests may be sent ahead of their replies."""

    def __init__(self, client: Client) -> None:
        self._outbox: queue.SimpleQueue[Iterable[Any] | None] = queue.SimpleQueue()
        messages = (message for group in iter(self._outbox.get, None) for message in group)
        self.call = client.call("stream_stream", "Session", "ExecuteResponse", messages)

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *exception: object) -> None:
        self.end()
        self.call.cancel()

    def send(self, messages: Iterable[Any]) -> None:
        """Each is a message, or its bytes."""
        self._outbox.put(messages)

    def end(self) -> None:
        self._outbox.put(None)

    def receive(self) -> Reply:
        return read_reply(self.call)

    def execute(self, **fields: Any) -> Reply:
        self.send(session_messages(**fields))
        return self.receive()


def _serialize(message: Any) -> bytes:
    return message if isinstance(message, bytes) else message.SerializeToString()


class Client:
    def __init__(
        self,
        address: str,
        token: str | None = None,
        credentials: Any = None,
        options: Iterable[tuple[str, Any]] = (),
    ) -> None:
        settings = [
            ("grpc.use_local_subchannel_pool", 1),
            ("grpc.enable_http_proxy", 0),
            ("grpc.initial_reconnect_backoff_ms", 100),
            ("grpc.max_reconnect_backoff_ms", 100),
            *options,
        ]
        self.channel = (
            grpc.insecure_channel(address, settings)
            if credentials is None
            else grpc.secure_channel(address, credentials, settings)
        )
        self._metadata = [] if token is None else [("authorization", f"Bearer {token}")]

    def close(self) -> None:
        self.channel.close()

    def call(self, shape: str, method: str, response: str, argument: Any, **options: Any) -> Any:
        """`shape` is such as "unary_stream", and `method` a path or a method of TensorOps."""
        path = method if "/" in method else f"/tensorops.v1.TensorOps/{method}"
        stub = getattr(self.channel, shape)(path, _serialize, message_class(response).FromString)
        try:
            return stub(argument, metadata=self._metadata, **{"timeout": TIMEOUT, **options})
        except grpc.RpcError as error:
            raise Refused.of(error) from None

    def start(self, message: Any, **options: Any) -> Any:
        """An Execute call, whose messages are the caller's to read."""
        return self.call("unary_stream", "Execute", "ExecuteResponse", message, **options)

    def execute(self, **fields: Any) -> Reply:
        return read_reply(self.start(request(**fields)))

    def session(self) -> Session:
        return Session(self)

    def upload(self, name: str, array: Any, **fields: Any) -> Reply:
        steps = [{"copy": {"operand": "x"}, "results": [name]}]
        with self.session() as session:
            return session.execute(inputs={"x": array}, steps=steps, **fields)

    def download(self, name: str) -> Any:
        return self.execute(outputs=[name]).output

    def infer(self, **fields: Any) -> Any:
        return self.call("unary_unary", "Infer", "InferResponse", request(**fields))

    def unary(self, method: str, **fields: Any) -> Any:
        message = message_class(f"{method}Request")(**fields)
        return self.call("unary_unary", method, f"{method}Response", message)

    def names(self) -> list[str]:
        return [tensor.name for tensor in self.unary("ListTensors").tensors]

    def delete(self, name: str, **fields: Any) -> Any:
        return self.unary("DeleteTensor", name=name, **fields)

    def info(self) -> Any:
        return self.unary("GetServerInfo")

    def health(self, service: str = "") -> str:
        message = message_class("grpc.health.v1.HealthCheckRequest")(service=service)
        path, response = "/grpc.health.v1.Health/Check", "grpc.health.v1.HealthCheckResponse"
        reply = self.call("unary_unary", path, response, message)
        return str(reply.ServingStatus.Name(reply.status))
