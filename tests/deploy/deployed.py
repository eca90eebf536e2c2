"""What the deployment tests share: commands, the main job, and containers without an engine."""

import contextlib
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

from support.checkout import WITHOUT_PROGRAMS_LIBRARIES
from support.server import ROOT

BUILD = Path(os.environ["TENSOROPS_BIN_DIR"]).parent
CACHE = Path(os.environ["TENSOROPS_CACHE_DIR"])
DEPLOY = ROOT / "deploy"
TOOLS = CACHE / "deploy" / "bin"
BASE_IMAGE = "localhost/tensorops-base"
BUILDAH = ["buildah", "--storage-driver", "vfs", "--root", CACHE / "containers"]


def run(*command, **options):
    """The output of a command that must succeed."""
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, **options)
    if result.returncode != 0:
        # Build tools report their errors on standard output.
        pytest.fail(f"{shlex.join(map(str, command))} failed:\n{result.stdout[-8000:]}", False)
    return result.stdout.strip()


def wait_for(condition, what):
    deadline = time.monotonic() + 180
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.2)
    return result


def free_port():
    """For programs that cannot pick a port and say which."""
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@contextlib.contextmanager
def daemon(folder, *command, **options):
    """Runs a program in `folder` until the block ends, and gives the path of its output."""
    log = folder / f"{Path(command[0]).name}.log"
    with log.open("w") as file:
        process = subprocess.Popen(command, cwd=folder, stdout=file, stderr=file, **options)
    try:
        yield log
    finally:
        if process.poll() is not None:
            print(f"{command[0]} ended early:\n{log.read_text()[-2000:]}")
        process.kill()
        process.wait()


def check_main_job(*cli):
    """Runs a scatter and a gather through `cli`, which is the command and its global flags."""
    run(*cli, "fill", "--dtype", "f32", "--shape", "4", "--result", "@table")
    update = ["--indices", "[1, 1]", "--updates", "1.5", "--combiner", "add", "--in-place"]
    run(*cli, "put", "--operand", "@table", *update)
    assert gathered(*cli) == [3, 0]


def gathered(*cli):
    reply = run(*cli, "--json", "take", "--operand", "@table", "--indices", "[1, 2]")
    return json.loads(reply)["outputs"][0]["values"]


@contextlib.contextmanager
def container(image):
    name = run(*BUILDAH, "from", "--pull-never", image)
    try:
        yield name
    finally:
        run(*BUILDAH, "rm", name)


def inside(name, *options):
    """The start of a command that runs in a container, on this machine's network."""
    return [*BUILDAH, "run", "--isolation", "chroot", *options, name, "--"]


def apt_install(shell, *packages):
    run(*shell, "apt-get", "update", "-qq")
    run(*shell, "apt-get", "install", "-qq", "--no-install-recommends", *packages)


def refusal(*command, **options):
    """The message of a command that must fail, on one line, since CMake wraps its own."""
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 1, result.stderr
    return " ".join(result.stderr.split())


def base_image():
    """A bare Debian 12 with micromamba, which stands in for both of the Dockerfile's bases."""
    if BASE_IMAGE not in run(*BUILDAH, "images", "--format", "{{.Name}}").split():
        with container("scratch") as name:
            root = Path(run(*BUILDAH, "mount", name))
            run("debootstrap", "--variant=minbase", "bookworm", root)
            run("chroot", root, "apt-get", "clean")
            shutil.copy(shutil.which("micromamba"), root / "usr/local/bin")
            run(*BUILDAH, "config", "--env", "PATH=/usr/local/bin:/usr/sbin:/usr/bin", name)
            run(*BUILDAH, "commit", "--quiet", name, BASE_IMAGE)
    return BASE_IMAGE


@contextlib.contextmanager
def serving(*command, **options):
    """Runs a command that ends in a server, on a free port of loopback, and gives its address."""
    flags = ["--listen", "127.0.0.1:0", "--metrics-listen", "off"]
    with subprocess.Popen(
        [*command, *flags], stdout=subprocess.PIPE, text=True, **options
    ) as process:
        try:
            line = process.stdout.readline()
            assert line.startswith("listening on ")
            yield line.split()[-1]
        finally:
            process.terminate()


def build_and_run_consumer(folder, library, server_address, *cmake_options):
    """Builds a program on "core" or "client", with no more packages than that one should need."""
    source = shutil.copytree(ROOT / "tests" / "consumer", folder / library)
    options = [*cmake_options, *WITHOUT_PROGRAMS_LIBRARIES, "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache"]
    # A user's program must find its compiler's libstdc++ by itself.
    options += [f"-DCMAKE_BUILD_RPATH={BUILD}/lib/tensorops"]
    # Leaving members out of a designated initialiser is how our structs are meant to be used.
    options += ["-DCMAKE_CXX_FLAGS=-Wall -Wextra -Wno-missing-field-initializers"]
    if library == "core":
        options += ["-DCORE_ONLY=ON"]
        options += [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("gRPC", "Protobuf")]
    environment = {**os.environ, "CCACHE_BASEDIR": source, "TENSOROPS_ADDRESS": server_address}
    build = source / "build"
    for arguments in (
        ["-S", source, "-B", build, "-G", "Ninja", "--no-warn-unused-cli", *options],
        ["--build", build, "--target", "consumer"],
    ):
        output = run("cmake", *arguments, env=environment, stderr=subprocess.STDOUT)
        assert not re.search(r"warning:|CMake .*Warning", output), output
    assert run(build / "consumer", env=environment) == "30 + 1 + 2 = 33"
