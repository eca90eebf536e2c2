"""`./dev interop` installs these tests' tools, and runs them."""

import os
import subprocess
from pathlib import Path

import pytest

from support.checkout import WITHOUT_PROGRAMS_LIBRARIES, snapshot
from support.pages import shell_environment
from support.server import Server


@pytest.fixture(scope="session")
def tools():
    return Path(os.environ["TENSOROPS_TOOLS"]) / "bin"


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path / "data") as started:
        yield started


@pytest.fixture(scope="session")
def installed(tools, tmp_path_factory):
    """The Python of a new environment, into which pip has installed us from a git URL."""
    folder = tmp_path_factory.mktemp("pip")
    python = folder / "venv/bin/python"
    # The system's libraries need its compiler, not the flags that conda's Python was built with.
    environment = shell_environment(CC="cc", CXX="c++", PYTHONPATH="")
    # With these, ccache sees the same relative paths as under ./dev, and reuses its objects.
    environment |= {"TMPDIR": folder, "CCACHE_BASEDIR": folder, "SKBUILD_BUILD_DIR": "build"}
    environment["CMAKE_ARGS"] = " ".join(WITHOUT_PROGRAMS_LIBRARIES)
    url = "git+" + snapshot(folder / "source").as_uri()
    for command in (
        [tools / "python", "-m", "venv", "--system-site-packages", "--without-pip", "venv"],
        [python, "-m", "pip", "install", "--no-index", "--no-build-isolation", url],
    ):
        subprocess.run(command, cwd=folder, env=environment, check=True, timeout=1800)
    return python


@pytest.fixture
def python(installed, server, tmp_path):
    """Runs that Python outside the checkout, with a server, and gives its output."""

    def run(*arguments):
        environment = shell_environment(TENSOROPS_ADDRESS=server.address, PYTHONPATH="")
        return subprocess.check_output(
            [installed, *arguments], cwd=tmp_path, env=environment, text=True, timeout=600
        )

    return run
