"""One way to write a case in a peer library."""

import itertools

import numpy as np


class Spelling:
    """`run` is what is timed. Its result goes through `to_numpy` for the answers to be compared."""

    def __init__(self, run, to_numpy=np.asarray):
        self.run = run
        self._to_numpy = to_numpy

    def answer(self):
        return self._to_numpy(self.run())


def each_spelling(spell, inputs):
    """`spell(i)` yields the spellings for one index set. This yields a maker for each of them."""
    for n, _ in enumerate(spell(inputs.indices[0])):
        yield lambda i, n=n: next(itertools.islice(spell(i), n, None))
