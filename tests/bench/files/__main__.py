"""Times the command line and a NumPy script in turn, each from start to exit, on cached files."""

import argparse
import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import median_seconds, python_of

from files.jobs import JOBS, WIDTH, write_inputs
from support.server import Server, binary

ROWS = {"small": 1 << 10, "large": 1 << 20}


def run(folder, *command):
    with (folder / "stdout").open("w") as stdout:
        subprocess.run(command, cwd=folder, stdout=stdout, check=True)


def take_answer(folder, output):
    """Reads what a job made, and removes it."""
    if output == "-":
        return json.loads((folder / "stdout").read_text())["outputs"][0]["values"]
    if output.startswith("@"):
        run(folder, binary("tensorops"), "download", output, "out.npy")
        run(folder, binary("tensorops"), "rm", output)
    answer = np.load(folder / "out.npy")
    (folder / "out.npy").unlink()
    return answer


def compare(folder, job, rows, rounds):
    """The median seconds of the command, and of the script."""
    # Our package is built for the stack's Python, but the peers' NumPy is newer and faster.
    python = sys.executable if job.needs_server else python_of("torch")
    commands = [
        [binary("tensorops"), *job.command.format(half=rows // 2).split()],
        [python, "-c", "import numpy as np\n" + job.script],
    ]
    times, answers = ([], []), []
    for turn in range(rounds):
        for command, seconds in zip(commands, times, strict=True):
            seconds.append(median_seconds([functools.partial(run, folder, *command)], 0))
            if turn == 0:
                answers.append(take_answer(folder, job.output))
            (folder / "out.npy").unlink(missing_ok=True)
    if not np.array_equal(*answers):
        sys.exit(f"the answers differ for: tensorops {job.command}")
    return [statistics.median(seconds) for seconds in times]


def main():
    parser = argparse.ArgumentParser(prog="./dev bench files", description=__doc__)
    parser.add_argument("--sizes", nargs="+", default=list(ROWS), choices=ROWS)
    parser.add_argument("--jobs", nargs="+", default=list(JOBS), choices=JOBS, metavar="JOB")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Server(Path(scratch, "data")) as server:
        folder = Path(scratch)
        # Starting BLAS's threads would only slow the scripts.
        os.environ.update(TENSOROPS_ADDRESS=server.address, OMP_NUM_THREADS="1")
        for size in arguments.sizes:
            rows = ROWS[size]
            write_inputs(folder, rows)
            run(folder, binary("tensorops"), "upload", "table.npy", "--overwrite", "--ephemeral")
            print(f"{f'f32[{rows}, {WIDTH}], in ms':28}{'tensorops':>10}{'NumPy':>10}")
            for name in arguments.jobs:
                ours, theirs = compare(folder, JOBS[name], rows, arguments.rounds)
                cells = f"{ours * 1e3:10.0f}{theirs * 1e3:10.0f}{theirs / ours:8.2f}x"
                print(f"{name:28}{cells}", flush=True)


if __name__ == "__main__":
    main()
