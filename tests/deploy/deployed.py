"""What the deployment tests share: commands, the main job, and containers without an engine."""

import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["TENSOROPS_BIN_DIR"]).parent
CACHE = Path(os.environ["TENSOROPS_CACHE_DIR"])
BASE_IMAGE = "localhost/tensorops-base"
BUILDAH = ["buildah", "--storage-driver", "vfs", "--root", CACHE / "containers"]


def run(*command, **options):
    """The output of a command that must succeed."""
    return subprocess.check_output(command, text=True, **options).strip()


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
def serving(*command):
    """Runs a command that ends in a server, on a free port of loopback, and gives its address."""
    flags = ["--listen", "127.0.0.1:0", "--metrics-listen", "off"]
    with subprocess.Popen([*command, *flags], stdout=subprocess.PIPE, text=True) as process:
        try:
            line = process.stdout.readline()
            assert line.startswith("listening on ")
            yield line.split()[-1]
        finally:
            process.terminate()


def build_and_run_consumer(folder, server_address, *cmake_options):
    source = shutil.copytree(ROOT / "tests" / "consumer", folder / "consumer")
    build = folder / "build"
    run("cmake", "-S", source, "-B", build, "-G", "Ninja", *cmake_options)
    run("cmake", "--build", build, "--target", "consumer")
    environment = {**os.environ, "TENSOROPS_ADDRESS": server_address}
    assert run(build / "consumer", env=environment) == "30 + 1 + 2 = 33"
