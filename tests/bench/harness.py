"""Runs each contender in a process of its own, which is paused while the others are timed.

Otherwise, one library's spinning threads would slow the next.
"""

import contextlib
import importlib
import math
import os
import pickle
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path


def median_seconds(runs, seconds):
    """Takes the runs in turn. Each timing covers enough calls to dwarf the clock's own cost."""
    times, turn, batch = [], 0, 1
    end = time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        chosen = [runs[(turn + n) % len(runs)] for n in range(batch)]
        start = time.perf_counter()
        for run in chosen:
            run()
        times.append((time.perf_counter() - start) / batch)
        turn += batch
        batch = math.ceil(5e-5 / times[-1])
    return statistics.median(times)


def python_of(environment):
    return Path(os.environ["TENSOROPS_BENCH_ENVIRONMENTS"], f"bench-{environment}", "bin", "python")


class Worker:
    """Calls the methods of what `module.open_contender(name)` gives, under another Python."""

    def __init__(self, name, module, python):
        self.name = name
        self._process = subprocess.Popen(
            [python, "-m", "harness", module, name], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.send_signal(signal.SIGCONT)
        self._process.stdin.close()
        self._process.wait()

    def call(self, method, *arguments):
        self._process.send_signal(signal.SIGCONT)
        pickle.dump((method, *arguments), self._process.stdin)
        self._process.stdin.flush()
        result = pickle.load(self._process.stdout)
        self._process.send_signal(signal.SIGSTOP)
        return result


def _serve(module, name):
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Libraries may print.
    with (
        importlib.import_module(module).open_contender(name) as contender,
        contextlib.suppress(EOFError),
    ):
        while True:
            method, *arguments = pickle.load(sys.stdin.buffer)
            pickle.dump(getattr(contender, method)(*arguments), replies)
            replies.flush()


if __name__ == "__main__":
    _serve(*sys.argv[1:])
    os._exit(0)  # Some peers' threads would wait for a server that has gone.
