"""The packages that ./dev installs for itself, and those that the manual lists."""

import os
import re
import subprocess

import pytest
from deployed import ROOT, base_image, container, inside, run

from support.checkout import snapshot


@pytest.fixture
def shell(tmp_path):
    """In a checkout, in a bare Debian 12."""
    # A cached object is used only if its headers are there, so it hides no missing package.
    volumes = {
        snapshot(tmp_path / "source"): "/source",
        run("ccache", "--get-config", "cache_dir"): "/ccache",
    }
    options = [f"--volume={outside}:{path}" for outside, path in volumes.items()]
    options += ["--env=CCACHE_DIR=/ccache", "--env=CCACHE_BASEDIR=/source", "--workingdir=/source"]
    options += [f"--env=LANG={os.environ.get('LANG', '')}"]  # ccache tells locales apart.
    with container(base_image()) as name:
        shell = inside(name, *options)
        assert run(*shell, "sh", "-c", "command -v cc make python3 || true") == ""
        yield shell


def test_devs_commands_install_what_they_need(shell):
    for command in "demo", "test", "deb", "deploy-test install":
        run(*shell, "./dev", *command.split())


def test_the_manuals_packages_build_the_libraries(shell):
    page = (ROOT / "docs/deployment.md").read_text()
    core, client = re.findall(r"^\| `tensorops::\w+` \| `(.*?)`", page, re.MULTILINE)
    run(*shell, "apt-get", "update", "-qq")
    for packages, options in (
        (f"{core} ccache", "-DTENSOROPS_BUILD_CLIENT=OFF -DTENSOROPS_BUILD_PROGRAMS=OFF"),
        (client, "-DTENSOROPS_BUILD_CLIENT=ON"),
        ("python3-dev python3-numpy pybind11-dev", "-DTENSOROPS_BUILD_PYTHON=ON"),
    ):
        run(*shell, "apt-get", "install", "-qq", "--no-install-recommends", *packages.split())
        run(*shell, "cmake", "-B", "build", "-G", "Ninja", *options.split())
        run(*shell, "cmake", "--build", "build")
    run(*shell, "env", "-C", "build/python", "python3", "-c", "import tensorops")


def test_an_environment_that_cannot_be_solved_is_reported_with_the_cause(tmp_path):
    source = snapshot(tmp_path / "source")
    (source / "deploy/environment.yml").write_text("dependencies: [zlib=1.3, zlib=1.2]\n")
    environment = {**os.environ, "XDG_CACHE_HOME": tmp_path / "cache"}
    command = [source / "dev", "--conda", "build"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 1
    assert "deploy/environment.yml" in result.stderr and "zlib" in result.stderr
