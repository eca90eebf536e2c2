"""The packages that ./dev installs for itself, and those that the manual lists."""

import os
import re
import shutil
from pathlib import Path

import pytest
from deployed import BUILDAH, ROOT, apt_install, base_image, container, inside, refusal, run

from support.checkout import snapshot


@pytest.fixture
def bare_debian(tmp_path):
    """A container's name, and the options that run a command in a checkout there."""
    # A cached object is used only if its headers are there, so it hides no missing package.
    volumes = {
        snapshot(tmp_path / "source"): "/source",
        run("ccache", "--get-config", "cache_dir"): "/ccache",
    }
    options = [f"--volume={outside}:{path}" for outside, path in volumes.items()]
    options += ["--env=CCACHE_DIR=/ccache", "--env=CCACHE_BASEDIR=/source", "--workingdir=/source"]
    passed_on = "LANG", "CMAKE_BUILD_PARALLEL_LEVEL"  # ccache tells locales apart.
    options += [f"--env={name}={os.environ.get(name, '')}" for name in passed_on]
    with container(base_image()) as name:
        yield name, options


def lend_toolchain(root):
    """Puts this machine's GCC and CMake on a root's path, and gives the options that mount them."""
    libgcc = Path(run("c++", "-print-libgcc-file-name")).resolve()
    # The two are PREFIX/lib/gcc/TARGET/VERSION/libgcc.a and PREFIX/bin/cmake.
    prefixes = {libgcc.parents[4], Path(shutil.which("cmake")).resolve().parents[1]}
    if Path("/usr") in prefixes:
        pytest.skip("the toolchain is part of this system, and so cannot be lent to another")
    for name in "cc", "c++", "cmake", "cpack", "ctest":
        program, lent = Path(shutil.which(name)).resolve(), root / "usr/local/bin" / name
        if prefixes.isdisjoint(program.parents):
            shutil.copy2(program, lent)  # It is a script that starts the real one.
        else:
            lent.symlink_to(program)
    return [f"--volume={prefix}:{prefix}:ro" for prefix in prefixes]


@pytest.fixture
def shell(bare_debian):
    """In a bare Debian 12 with GCC 16 and CMake 4.4 on the path. Debian's own must never arrive."""
    name, options = bare_debian
    shell = inside(name, *options, *lend_toolchain(Path(run(*BUILDAH, "mount", name))))
    yield shell
    assert run(*shell, "find", "/usr/bin", "-name", "g++", "-o", "-name", "cmake") == ""


def test_without_a_toolchain_the_demo_offers_conda(bare_debian):
    name, options = bare_debian
    message = refusal(*inside(name, *options), "./dev", "demo")
    assert message.startswith("dev: tensorops needs GCC 16 and CMake 4.4")
    assert "./dev --conda" in message


def test_devs_commands_install_what_they_need(shell):
    for command in "demo", "test", "deb", "deploy-test install":
        run(*shell, "./dev", *command.split())


def test_the_manuals_packages_build_the_libraries(shell):
    page = (ROOT / "docs/deployment.md").read_text()
    core, client = re.findall(r"^\| `tensorops::\w+` \| `(.*?)`", page, re.MULTILINE)
    for packages, options in (
        (f"{core} ccache", "-DTENSOROPS_BUILD_CLIENT=OFF -DTENSOROPS_BUILD_PROGRAMS=OFF"),
        (client, "-DTENSOROPS_BUILD_CLIENT=ON"),
        ("python3-dev python3-numpy pybind11-dev", "-DTENSOROPS_BUILD_PYTHON=ON"),
    ):
        apt_install(shell, *packages.split())
        run(*shell, "cmake", "-B", "build", "-G", "Ninja", *options.split())
        run(*shell, "cmake", "--build", "build")
    run(*shell, "env", "-C", "build/python", "python3", "-c", "import tensorops")


def test_an_environment_that_cannot_be_solved_is_reported_with_the_cause(tmp_path):
    source = snapshot(tmp_path / "source")
    (source / "deploy/environment.yml").write_text("dependencies: [zlib=1.3, zlib=1.2]\n")
    environment = {**os.environ, "XDG_CACHE_HOME": tmp_path / "cache"}
    message = refusal(source / "dev", "--conda", "build", env=environment)
    assert "deploy/environment.yml" in message and "zlib" in message
