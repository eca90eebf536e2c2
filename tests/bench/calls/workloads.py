"""The table that every server holds, the five calls, and their right answers."""

import contextlib
import importlib
import socket
import subprocess
import sys
import time

import numpy as np
from harness import median_seconds

ROWS, WIDTH, BAG = 1 << 20, 128, 32
HOST = "127.0.0.1"
# A method, and the shape of its indices.
WORKLOADS = {
    "S1": ("take", (16,)),
    "S2": ("take", (1024,)),
    "S3": ("take", (262144,)),
    "S4": ("add", (1024,)),
    "S5": ("bag", (256, BAG)),
}


def rows_at(ids):
    """Small whole numbers, so that every sum is exact."""
    return (ids[..., None] % 1021).astype(np.float32) + np.arange(WIDTH, dtype=np.float32)


def table():
    return rows_at(np.arange(ROWS))


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def running(command, port=None):
    """A server's process. With `port`, this waits until it listens there."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    try:
        deadline = time.monotonic() + 120
        while port and process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex((HOST, port)) == 0:
                    break
            time.sleep(0.1)
        yield process
    finally:
        process.kill()
        process.wait()


def serving(module, port, wait=True):
    """Runs the module's `serve(port)` in another process."""
    code = f"import {module}; {module}.serve({port})"
    return running([sys.executable, "-c", code], port if wait else None)


class Contender:
    """`client` has take(ids), bag(ids) and, unless it is None, add(ids, updates)."""

    def __init__(self, client):
        self._client = client
        self._updates = np.ones((1024, WIDTH), np.float32)

    def answers_rightly(self):
        rng = np.random.default_rng(0)
        ids, bags = rng.integers(0, ROWS, 1024), rng.integers(0, ROWS, (256, BAG))
        right = np.array_equal(self._client.take(ids), rows_at(ids))
        right &= np.array_equal(self._client.bag(bags), rows_at(bags).sum(1))
        if self._client.add:
            self._client.add(ids, self._updates)
            added = np.bincount(ids)[ids, None]
            right &= np.array_equal(self._client.take(ids), rows_at(ids) + added)
        return bool(right)

    def time(self, workload, seconds):
        method, shape = WORKLOADS[workload]
        call = getattr(self._client, method)
        if call is None:
            return None
        extra = (self._updates,) if method == "add" else ()
        # Enough sets of indices that their rows do not stay in the cache.
        sets = np.random.default_rng(1).integers(
            0, ROWS, (max(2, (1 << 18) // np.prod(shape)), *shape)
        )
        runs = [lambda ids=ids: call(ids, *extra) for ids in sets]
        runs[-1]()
        return median_seconds(runs, seconds)


@contextlib.contextmanager
def open_contender(name):
    kind, _, variant = name.partition("-")
    module = importlib.import_module(f"calls.with_{kind}")
    with module.connect(*filter(None, [variant])) as client:
        yield Contender(client)
