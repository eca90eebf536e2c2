import contextlib
import subprocess

import pytest

from support.server import Server


@pytest.fixture
def start(tmp_path):
    """Starts servers on the test's data folder, and checks at the end that they exit cleanly."""
    with contextlib.ExitStack() as stack:

        def start_server(*flags, data_dir=tmp_path / "data", **options):
            return stack.enter_context(Server(data_dir, *flags, **options))

        yield start_server


@pytest.fixture
def server(start):
    return start()


@pytest.fixture
def client(server):
    return server.client()


@pytest.fixture
def small_disk(tmp_path):
    """A command prefix under which `tmp_path` is a private file system of 40 MiB."""
    script = 'mount -t tmpfs -o size=40m tmpfs "$1" && echo mounted && cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this system does not let users mount a tmpfs")
        yield ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
