"""A compiler, a CMake or a Node.js that is too old gets one message. Debian 12's serve as those."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from deployed import BUILD, ROOT, refusal, run

from support.checkout import snapshot

LEAST_VERSIONS = {"c++": (16,), "cmake": (4, 4), "node": (26,)}


def environment_with_old(name, tmp_path):
    """One whose path has the system's own program of this name first."""
    program = Path("/usr/bin", name)
    if not program.exists():
        pytest.skip(f"there is no {program}")
    version = re.findall(r"(\d+)\.(\d+)\.\d+", run(program, "--version"))[0]
    if tuple(map(int, version)) >= LEAST_VERSIONS[name]:
        pytest.skip(f"{program} is new enough")
    (tmp_path / "old").mkdir()
    (tmp_path / "old" / name).symlink_to(program)
    path = f"{tmp_path}/old:{os.environ['PATH']}"
    return {**os.environ, "PATH": path, "CXX": "c++", "TENSOROPS_STACK": "system"}


def check_one_message(message, found):
    assert message.count("CMake Error") == 1 and "Warning" not in message
    assert "needs GCC 16" in message and f"but this is {found}" in message
    assert "./dev --conda" in message


@pytest.mark.parametrize(("name", "found"), [("c++", "GNU"), ("cmake", "CMake")])
def test_an_old_tool_is_refused_and_a_new_one_then_works_in_that_folder(tmp_path, name, found):
    source = snapshot(tmp_path / "source")
    environment = environment_with_old(name, tmp_path)
    check_one_message(refusal(source / "dev", "demo", env=environment), found)

    run(source / "dev", "build", "codegen", env=environment | {"PATH": os.environ["PATH"]})
    commands = json.loads((source / "build/compile_commands.json").read_text())
    assert shutil.which("c++") in commands[0]["command"].split()


def test_an_installed_package_refuses_an_old_compiler(tmp_path):
    environment = environment_with_old("c++", tmp_path)
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "prefix")
    options = ["-G", "Ninja", "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix"]
    check_one_message(refusal("cmake", *options, ROOT / "tests/consumer", env=environment), "GNU")


def test_interop_refuses_an_old_node(tmp_path):
    message = refusal(ROOT / "dev", "interop", env=environment_with_old("node", tmp_path))
    assert message.startswith("dev: the examples need Node.js 26")
