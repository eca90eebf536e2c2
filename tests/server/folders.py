"""Looks at data folders, and damages them."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from support.server import StartFailed, binary


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def everything(client):
    reply = client.execute(outputs=client.names())
    return {k: (v.dtype, v.shape, v.tobytes(), reply.versions[k]) for k, v in reply.outputs.items()}


def verify(server):
    command = [binary("tensorops-server"), "--verify", "--data-dir", server.data_dir]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def assert_refused_untouched(server, message):
    before = contents(server.data_dir)
    with pytest.raises(StartFailed, match=message):
        server.start()
    checked = verify(server)
    assert checked.returncode == 1
    assert re.search(message, checked.stderr)
    assert contents(server.data_dir) == before


def flip(path, offset, bit=0):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1 << bit
    path.write_bytes(data)


def used_bytes(path):
    """Some files end in zeros that nothing reads."""
    return len(path.read_bytes().rstrip(b"\0"))


def flip_a_used_byte(path):
    data = path.read_bytes()
    flip(path, len(data[: used_bytes(path) * 2 // 3].rstrip(b"\0")) - 1)


DAMAGES = {
    "halved": lambda path: os.truncate(path, used_bytes(path) // 2),
    "emptied": lambda path: os.truncate(path, 0),
    "removed": Path.unlink,
    "flipped": flip_a_used_byte,
}
