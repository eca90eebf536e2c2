import json
import os
import shutil
import subprocess
import sys

import pytest

from support.server import ROOT

MOVED = "moved 8388608 bytes each way; rows changed: [3, 7]\n"


@pytest.fixture
def address(server):
    yield server.address
    assert server.client().names() == []


def output(*command, **options):
    return subprocess.check_output(command, text=True, timeout=120, **options)


def test_grpcio(address, tmp_path):
    protos = (ROOT / "proto").rglob("*.proto")
    output("protoc", "-I", ROOT / "proto", f"--python_out={tmp_path}", *protos)
    script, environment = ROOT / "examples/grpcio/client.py", {**os.environ, "PYTHONPATH": tmp_path}
    assert output(sys.executable, script, address, env=environment) == MOVED


def test_node(address, tmp_path):
    folder = shutil.copytree(ROOT / "examples/node", tmp_path / "node")
    output("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", cwd=folder)
    assert output("node", "client.js", address, ROOT / "proto", cwd=folder) == MOVED


def test_grpcurl(address, tools):
    environment = {**os.environ, "PATH": f"{os.environ['PATH']}:{tools}"}
    text = output(ROOT / "examples/grpcurl/client.sh", address, env=environment)
    _, taken, _ = json.loads("[" + text.replace("}\n{", "},{") + "]")
    assert taken["outputs"][0]["floats"] == [4, 5, 0, 1]
