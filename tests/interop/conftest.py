"""`./dev interop` installs these tests' tools, and runs them."""

import functools
import os
import subprocess
from pathlib import Path

import pytest

from support.checkout import pip_on_checkout
from support.pages import shell_environment
from support.server import Server

CACHE = Path(os.environ["TENSOROPS_CACHE_DIR"])


@pytest.fixture(scope="session")
def tools():
    return CACHE / "interop/bin"


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path / "data") as started:
        yield started


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """Gives the Python of a venv on a conda environment, into which pip has installed us."""

    @functools.cache
    def install(conda_environment):
        folder = tmp_path_factory.mktemp("pip")
        venv = ["-m", "venv", "--system-site-packages", "--without-pip", folder / "venv"]
        subprocess.run([CACHE / conda_environment / "bin/python", *venv], check=True)
        # conda-forge has no ml_dtypes for the newest Python, and only bfloat16 needs it.
        options = ["--no-deps"] if conda_environment == "interop-newest" else []
        pip_on_checkout(folder / "venv/bin/python", folder, "install", *options)
        return folder / "venv/bin/python"

    return install


@pytest.fixture
def conda_environment():
    """The one with the frameworks. A test chooses others by a parameter of this name."""
    return "interop"


@pytest.fixture
def python(installed, conda_environment, server, tmp_path):
    """Runs that Python outside the checkout, with a server, and gives its output."""

    def run(*arguments):
        environment = shell_environment(TENSOROPS_ADDRESS=server.address, PYTHONPATH="")
        command = [installed(conda_environment), *arguments]
        return subprocess.check_output(
            command, cwd=tmp_path, env=environment, text=True, timeout=600
        )

    return run
