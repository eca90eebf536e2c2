import subprocess
import uuid

import pytest
from proxy import Proxy

from support.server import Server, forget_client_settings

forget_client_settings()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("shared") / "data") as started:
        yield started


@pytest.fixture
def own_server(tmp_path):
    with Server(tmp_path / "data") as started:
        yield started


@pytest.fixture(scope="session")
def secure(tmp_path_factory):
    """A server with mutual TLS and two tokens, and the folder that holds the keys."""
    folder = tmp_path_factory.mktemp("secure")
    for name in ("server", "client"):
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
        command += f" -subj /CN={name} -addext subjectAltName=IP:127.0.0.1,DNS:tensors.test"
        command += f" -keyout {name}.key -out {name}.crt"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    (folder / "tokens").write_text(f"read-write {'w' * 32}\nread-only {'r' * 32}\n")
    files = {"cert": "server.crt", "key": "server.key", "client-ca": "client.crt"}
    flags = [f"--tls-{flag}={folder / file}" for flag, file in files.items()]
    with Server(folder / "data", *flags, f"--token-file={folder / 'tokens'}") as started:
        yield started, folder


@pytest.fixture
def proxy(server):
    with Proxy(server.address) as started:
        yield started


@pytest.fixture
def name():
    return uuid.uuid4().hex
