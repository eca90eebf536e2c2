"""A table in another process, through PyTorch RPC over TCP."""

import contextlib
import os
import threading
import types

import torch
from torch.distributed import rpc

from calls.workloads import HOST, free_port, serving, table

held = types.SimpleNamespace()


def take(ids):
    return held.table.index_select(0, ids)


def bag(ids):
    return torch.nn.functional.embedding_bag(ids, held.table, mode="sum")


def add(ids, updates):
    held.table.index_add_(0, ids, updates)


def join(name, rank, port):
    os.environ["TP_SOCKET_IFNAME"] = os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    # Shared memory would not reach another machine, and no other contender uses it.
    options = rpc.TensorPipeRpcBackendOptions(
        init_method=f"tcp://{HOST}:{port}", _transports=["uv"], _channels=["basic"]
    )
    rpc.init_rpc(name, rank=rank, world_size=2, rpc_backend_options=options)


def serve(port):
    held.table = torch.from_numpy(table())
    join("server", 0, port)
    threading.Event().wait()


@contextlib.contextmanager
def connect():
    def remote(function):
        return lambda *arrays: rpc.rpc_sync(
            "server", function, tuple(map(torch.from_numpy, arrays))
        )

    port = free_port()
    with serving(__name__, port, wait=False):
        join("client", 1, port)
        yield types.SimpleNamespace(take=remote(take), bag=remote(bag), add=remote(add))
        rpc.shutdown(graceful=False)
