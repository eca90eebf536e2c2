"""Runs clang-tidy on the build's units in parallel, and skips those that have passed unchanged."""

import argparse
import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# GCC's warning and optimisation flags are not all Clang's.
TIDY = [
    "clang-tidy-22",
    "--quiet",
    f"--config-file={ROOT / '.clang-tidy'}",
    "--extra-arg=-Wno-unknown-warning-option",
    "--extra-arg=-Wno-ignored-optimization-argument",
]


@functools.cache
def tidy_version() -> str:
    return subprocess.check_output([TIDY[0], "--version"], text=True)


@functools.cache
def content_hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@functools.cache
def standard_library(compiler: str) -> str:
    """The flag that gives Clang this GCC's headers, and not those of the system's own GCC."""
    library = subprocess.check_output([compiler, "-print-libgcc-file-name"], text=True)
    return f"--extra-arg=--gcc-install-dir={Path(library.strip()).parent}"


def check(entry: dict[str, str], wanted: set[Path], build: Path, cache: Path) -> bool | None:
    """Whether the unit passes, or None if it has none of the wanted files."""
    command = shlex.split(entry["command"])
    output = command.index("-o")
    del command[output : output + 2]
    rule = subprocess.check_output([*command, "-M"], cwd=entry["directory"], text=True)
    names = shlex.split(rule.replace("\\\n", " "))[1:]
    inputs = [Path(entry["directory"], name).resolve() for name in names]
    if wanted.isdisjoint(inputs):
        return None

    # The unit's own file is generated, and holds the checkout's path.
    sources = [path for path in inputs if path.suffix != ".cxx"]
    hashes = map(content_hash, [ROOT / ".clang-tidy", *sources])
    key = "\n".join([tidy_version(), *TIDY, *command, *hashes]).replace(str(ROOT), "")
    passed = cache / hashlib.sha256(key.encode()).hexdigest()
    if passed.exists():
        return True
    tidy = [*TIDY, standard_library(command[0]), "-p", str(build), entry["file"]]
    result = subprocess.run(tidy, capture_output=True, text=True)
    if result.returncode == 0:
        passed.touch()
    else:
        print(result.stdout, result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of compile_commands.json")
    parser.add_argument("cache", type=Path, help="where passes are remembered")
    parser.add_argument("files", type=Path, nargs="+")
    arguments = parser.parse_args()

    arguments.cache.mkdir(parents=True, exist_ok=True)
    wanted = {file.resolve() for file in arguments.files}
    database = json.loads((arguments.build / "compile_commands.json").read_text())
    entries = [entry for entry in database if not entry["file"].endswith(".pb.cc")]
    run = functools.partial(check, wanted=wanted, build=arguments.build, cache=arguments.cache)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        verdicts = [verdict for verdict in pool.map(run, entries) if verdict is not None]
    print(f"clang-tidy accepts {sum(verdicts)} of {len(verdicts)} units")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
