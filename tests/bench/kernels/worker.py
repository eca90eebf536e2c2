"""One library in a process of its own, which is paused while the others are timed.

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
import warnings
from pathlib import Path

import numpy as np

from kernels.cases import Inputs

SAMPLES = 4096


def median_seconds(calls, seconds):
    """Each timing covers enough calls to dwarf the clock's own cost."""
    runs = [call.run for call in calls]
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


class Library:
    """Lives in the worker's process."""

    def __init__(self, name):
        warnings.simplefilter("ignore")
        self._module = importlib.import_module(f"kernels.with_{name}")
        self._inputs = self._calls = None

    def version(self):
        return self._module.VERSION

    def _makers(self, case, inputs):
        """The spellings that this library can run, each with its first answer."""
        # Each library has its own exceptions for a dtype or an operation that it lacks.
        with contextlib.suppress(Exception):
            for make in self._module.spellings(case, inputs):
                with contextlib.suppress(Exception):
                    values = make(inputs.indices[0]).answer().reshape(-1)
                    sample = values[:: max(1, len(values) // SAMPLES) | 1].astype(np.float64)
                    yield make, (len(values), sample)

    def answer_in_f32(self, case):
        return next(
            (answer for _, answer in self._makers(case, Inputs(case, widen_halves=True))), None
        )

    def prepare(self, case):
        """Picks the fastest spelling. Returns a sample of the answer, or None if there is none."""
        self._inputs = self._calls = None
        self._inputs = Inputs(case)
        answer, best = None, math.inf
        for make, sample in self._makers(case, self._inputs):
            answer = answer or sample
            calls = [make(i) for i in self._inputs.indices]
            calls[0].run()  # Reading the answer may have cost the next call a copy.
            if (seconds := median_seconds(calls, 0.01)) < best:
                self._calls, best = calls, seconds
        return answer and (answer, best)

    def time(self, seconds):
        return median_seconds(self._calls, seconds)


def serve(name):
    library = Library(name)
    with os.fdopen(os.dup(1), "wb") as replies, contextlib.suppress(EOFError):
        os.dup2(2, 1)  # Libraries may print.
        while True:
            method, *arguments = pickle.load(sys.stdin.buffer)
            pickle.dump(getattr(library, method)(*arguments), replies)
            replies.flush()


class Worker:
    def __init__(self, name):
        self.name = name
        own = Path(os.environ["TENSOROPS_BENCH_ENVIRONMENTS"], f"bench-{name}", "bin", "python")
        python = own if own.exists() else sys.executable
        self._process = subprocess.Popen(
            [python, "-m", "kernels.worker", name], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def call(self, method, *arguments):
        self._process.send_signal(signal.SIGCONT)
        pickle.dump((method, *arguments), self._process.stdin)
        self._process.stdin.flush()
        result = pickle.load(self._process.stdout)
        self._process.send_signal(signal.SIGSTOP)
        return result


if __name__ == "__main__":
    serve(sys.argv[1])
