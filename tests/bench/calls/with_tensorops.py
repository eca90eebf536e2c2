"""tensorops, through its Python package, with default settings."""

import contextlib
import os
import tempfile
import types

import tensorops
from calls.workloads import HOST, free_port, running, table


def program(name):
    return os.path.join(os.environ["TENSOROPS_BIN_DIR"], name)


@contextlib.contextmanager
def server():
    """Gives its address and its process."""
    port = free_port()
    address = f"{HOST}:{port}"
    flags = ["--listen", address, "--metrics-listen", f"{HOST}:0", "--log-level", "error"]
    with (
        tempfile.TemporaryDirectory() as folder,
        running([program("tensorops-server"), *flags, "--data-dir", folder], port) as process,
    ):
        yield address, process


@contextlib.contextmanager
def connect(variant="ephemeral"):
    with server() as (address, _):
        stored = tensorops.connect(address).create(
            "table", table(), ephemeral=variant == "ephemeral"
        )
        yield types.SimpleNamespace(
            take=stored.__getitem__,
            bag=stored.bag,
            add=lambda ids, updates: stored.put(ids, updates, combiner="add"),
        )
