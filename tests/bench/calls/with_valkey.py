"""Valkey with a key for each row, through redis-py's C parser. It cannot add to a row."""

import contextlib
import sys
import types
from pathlib import Path

import numpy as np
import redis

from calls.workloads import BAG, HOST, ROWS, WIDTH, free_port, rows_at, running


@contextlib.contextmanager
def connect():
    port = free_port()
    server = Path(sys.executable).with_name("valkey-server")
    with running([server, "--bind", HOST, "--port", str(port), "--save", ""], port):
        client = redis.Redis(HOST, port, single_connection_client=True)
        for ids in np.arange(ROWS).reshape(-1, 8192):
            client.mset(dict(zip(ids.tolist(), map(bytes, rows_at(ids)), strict=True)))

        def take(ids):
            values = b"".join(client.mget(ids.reshape(-1).tolist()))
            return np.frombuffer(values, np.float32).reshape(-1, WIDTH)

        yield types.SimpleNamespace(
            take=take, bag=lambda ids: take(ids).reshape(-1, BAG, WIDTH).sum(1), add=None
        )
