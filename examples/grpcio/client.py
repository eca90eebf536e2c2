"""Uploads a table, adds to two rows and downloads it, with stock grpcio and its default settings.

    protoc -I proto --python_out=OUT proto/tensorops/v1/*.proto
    PYTHONPATH=OUT python3 examples/grpcio/client.py HOST:PORT

The generated package is also called `tensorops`, so use an environment without ours.
"""

import sys
import uuid
from collections.abc import Iterator
from typing import Any

import grpc
import numpy as np

from tensorops.v1 import service_pb2 as pb

CHUNK_BYTES = 1 << 20
DTYPES = {"<f4": "DTYPE_F32", "<i8": "DTYPE_I64"}


def execute(channel: Any, inputs: dict[str, Any], **fields: Any) -> bytes:
    """Sends one request over Session, and returns its outputs' bytes."""

    def messages() -> Iterator[Any]:
        declared = [
            {"name": name, "dtype": DTYPES[array.dtype.str], "shape": array.shape, "streamed": True}
            for name, array in inputs.items()
        ]
        yield pb.ExecuteRequest(inputs=declared, **fields)
        payload = b"".join(array.tobytes() for array in inputs.values())
        for start in range(0, len(payload), CHUNK_BYTES):
            yield pb.ExecuteRequest(data=payload[start : start + CHUNK_BYTES])

    session = channel.stream_stream(
        "/tensorops.v1.TensorOps/Session",
        pb.ExecuteRequest.SerializeToString,
        pb.ExecuteResponse.FromString,
    )
    replies = list(session(messages()))
    if replies[-1].HasField("error"):
        raise RuntimeError(replies[-1].error.message)
    return b"".join(reply.data for reply in replies)


def main(address: str) -> None:
    name = f"@example-{uuid.uuid4()}"
    table = np.arange(1 << 21, dtype="f4").reshape(-1, 64)
    ids, ones = np.array([3, 7], "i8"), np.ones((2, 64), "f4")
    add = {"operand": name, "indices": "ids", "updates": "ones", "combiner": "COMBINER_ADD"}
    with grpc.insecure_channel(address) as channel:
        execute(
            channel, {"table": table}, steps=[{"copy": {"operand": "table"}, "results": [name]}]
        )
        # With a request id, sending this again after a lost connection would not add twice.
        steps = [{"put": add, "results": [name]}]
        execute(channel, {"ids": ids, "ones": ones}, steps=steps, request_id=str(uuid.uuid4()))
        back = np.frombuffer(execute(channel, {}, outputs=[name]), "f4").reshape(table.shape)
        delete = channel.unary_unary("/tensorops.v1.TensorOps/DeleteTensor")
        delete(pb.DeleteTensorRequest(name=name).SerializeToString())
    changed = np.flatnonzero((back != table).any(axis=1))
    print(f"moved {back.nbytes} bytes each way; rows changed: {changed.tolist()}")


if __name__ == "__main__":
    main(sys.argv[1])
