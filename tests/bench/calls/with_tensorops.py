"""tensorops, through its Python package, with default settings."""

import contextlib
import os
import tempfile
import types

import tensorops
from calls.workloads import HOST, free_port, running, table


@contextlib.contextmanager
def connect(variant="ephemeral"):
    port = free_port()
    address = f"{HOST}:{port}"
    server = os.path.join(os.environ["TENSOROPS_BIN_DIR"], "tensorops-server")
    flags = ["--listen", address, "--metrics-listen", "off", "--log-level", "error"]
    with (
        tempfile.TemporaryDirectory() as folder,
        running([server, *flags, "--data-dir", f"{folder}/data"], port),
    ):
        stored = tensorops.connect(address).create(
            "table", table(), ephemeral=variant == "ephemeral"
        )
        yield types.SimpleNamespace(
            take=stored.__getitem__,
            bag=stored.bag,
            add=lambda ids, updates: stored.put(ids, updates, combiner="add"),
        )
