"""`./dev interop` installs these tests' tools, and runs them."""

import os
from pathlib import Path

import pytest

from support.server import Server


@pytest.fixture
def tools():
    return Path(os.environ["TENSOROPS_TOOLS"]) / "bin"


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path / "data") as started:
        yield started
