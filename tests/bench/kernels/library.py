"""One library's side of the kernel benchmark."""

import contextlib
import importlib
import math
import warnings

import numpy as np
from harness import median_seconds

from kernels.cases import Inputs

SAMPLES = 4096


class Library:
    def __init__(self, name):
        warnings.simplefilter("ignore")
        self._module = importlib.import_module(f"kernels.with_{name}")
        self._inputs = self._runs = None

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
        self._inputs = self._runs = None
        self._inputs = Inputs(case)
        answer, best = None, math.inf
        for make, sample in self._makers(case, self._inputs):
            answer = answer or sample
            runs = [make(i).run for i in self._inputs.indices]
            runs[0]()  # Reading the answer may have cost the next call a copy.
            if (seconds := median_seconds(runs, 0.01)) < best:
                self._runs, best = runs, seconds
        return answer and (answer, best)

    def time(self, seconds):
        return median_seconds(self._runs, seconds)


def open_contender(name):
    return contextlib.nullcontext(Library(name))
