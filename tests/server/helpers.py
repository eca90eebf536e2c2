"""Requests and waits that several of the server's tests use."""

import contextlib
import os

import numpy as np
import pytest

from support.grpc_client import request
from support.server import Refused
from support.waiting import eventually as eventually

MIB = 1 << 20

# `./dev soak` sets this, to run the long forms.
SOAK = bool(os.environ.get("TENSOROPS_SOAK"))
SANITIZED = bool(os.environ.get("TENSOROPS_SANITIZE"))

# A client with this window stops the server's writes soon after it stops reading.
SMALL_WINDOW = [("grpc.http2.bdp_probe", 0), ("grpc.http2.lookahead_bytes", 65536)]


def add_step(name, indices="ids", updates="updates"):
    put = {"operand": name, "indices": indices, "updates": updates, "combiner": "COMBINER_ADD"}
    return {"put": put, "results": [name]}


def add(name, ids, updates, **fields):
    """The fields of a request that adds into rows of a stored tensor."""
    inputs = {"ids": np.asarray(ids, "i8"), "updates": updates}
    return {"inputs": inputs, "steps": [add_step(name)], **fields}


def take(name, ids, **fields):
    steps = [{"take": {"operand": name, "indices": "ids"}}]
    return {"inputs": {"ids": np.asarray(ids, "i8")}, "steps": steps, **fields}


def store(name, array, **fields):
    steps = [{"copy": {"operand": "x"}, "results": [name]}]
    return {"inputs": {"x": array}, "steps": steps, **fields}


def zeros(name, shape, dtype="I64", **fields):
    fill = {"dtype": f"DTYPE_{dtype}", "shape": shape}
    return {"steps": [{"fill": fill, "results": [name]}], **fields}


def endless(**fields):
    """Reads @t for many minutes, since a user's own function has no shortcut."""
    divide = {"name": "q", "op": "OPCODE_DIVIDE", "operands": ["old0", "new0"]}
    window = {"inputs": ["@t"], "init_values": ["one"], "window_dimensions": [500]}
    window["computation"] = {"instructions": [divide], "results": ["q"]}
    steps = [{"reduce_window": window, "results": [f"x{i}"]} for i in range(1000)]
    return request(inputs={"one": np.float32(1)}, steps=steps, **fields)


@contextlib.contextmanager
def refused(code, match=None, reason=None, cause=None, outcome=None):
    with pytest.raises(Refused, match=match) as caught:
        yield caught
    assert cause is None or caught.value.cause == f"CAUSE_{cause}"
    assert outcome is None or caught.value.outcome == f"OUTCOME_{outcome}"
    assert caught.value.code == code, caught.value
    assert reason is None or caught.value.reason == reason


def figure(text):
    """A line of the soak test's report."""
    print(f"\nfigure: {text}")
