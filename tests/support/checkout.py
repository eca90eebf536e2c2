"""For tests that build the checkout as a user would, from a git URL."""

import os
import shutil
import subprocess
from pathlib import Path

from support.pages import shell_environment
from support.server import ROOT

# CMake options under which a build fails if it asks for what only the two programs should need.
WITHOUT_PROGRAMS_LIBRARIES = [
    f"-DCMAKE_DISABLE_FIND_PACKAGE_{package}=ON"
    for package in ("CLI11", "prometheus-cpp", "spdlog", "SQLite3")
]


def snapshot(folder: Path) -> Path:
    """Makes a repository whose `main` is the checkout, with its uncommitted changes."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in os.fsdecode(subprocess.check_output(listing, cwd=ROOT)).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, folder / name)
    script = (
        "git init -qb main && git add . && git -c user.name=test -c user.email= commit -qm Test"
    )
    environment = {"PATH": os.environ["PATH"]}
    subprocess.run(script, shell=True, cwd=folder, env=environment, check=True)
    return folder


def pip_on_checkout(python: Path, folder: Path, *arguments: str) -> None:
    """Runs `pip install` or `pip wheel` in `folder`, on a git URL and with this Python's tools."""
    # The system's libraries need its compiler, not the flags that conda's Python was built with.
    environment = shell_environment(CC="cc", CXX="c++", PYTHONPATH="", TMPDIR=str(folder))
    # With these, ccache sees the same relative paths as under ./dev, and reuses its objects.
    environment |= {"CCACHE_BASEDIR": str(folder), "SKBUILD_BUILD_DIR": "build"}
    environment["CMAKE_ARGS"] = " ".join(WITHOUT_PROGRAMS_LIBRARIES)
    url = "git+" + snapshot(folder / "source").as_uri()
    command = [str(python), "-m", "pip", *arguments, "--no-index", "--no-build-isolation", url]
    subprocess.run(command, cwd=folder, env=environment, check=True, timeout=1800)
