"""Runs clang-tidy in parallel, and skips a file that has passed before with the same content."""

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
    "clang-tidy",
    "--quiet",
    "--extra-arg=-Wno-unknown-warning-option",
    "--extra-arg=-Wno-ignored-optimization-argument",
]


@functools.cache
def content_hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def fingerprint(entry: dict[str, str], version: str) -> str | None:
    """Hashes all that the verdict depends on, or gives None if an include is missing."""
    command = shlex.split(entry["command"])
    output = command.index("-o")
    del command[output : output + 2]
    rule = subprocess.run([*command, "-M"], cwd=entry["directory"], capture_output=True, text=True)
    if rule.returncode != 0:
        return None
    inputs = shlex.split(rule.stdout.replace("\\\n", " "))[1:]
    paths = [ROOT / ".clang-tidy", *(Path(entry["directory"], name) for name in inputs)]
    text = "\n".join([version, *TIDY, *command, *map(content_hash, paths)])
    return hashlib.sha256(text.replace(str(ROOT), "").encode()).hexdigest()


def check(entry: dict[str, str], build: Path, cache: Path, version: str) -> bool:
    key = fingerprint(entry, version)
    if key and (cache / key).exists():
        return True
    result = subprocess.run([*TIDY, "-p", build, entry["file"]], capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout, result.stderr, flush=True)
    elif key:
        (cache / key).touch()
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
    entries = [entry for entry in database if Path(entry["file"]).resolve() in wanted]
    version = subprocess.check_output(["clang-tidy", "--version"], text=True)
    run = functools.partial(check, build=arguments.build, cache=arguments.cache, version=version)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        verdicts = list(pool.map(run, entries))
    print(f"clang-tidy accepts {sum(verdicts)} of {len(verdicts)} files")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
