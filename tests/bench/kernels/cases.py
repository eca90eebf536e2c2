"""What a benchmark case is, and how its inputs are made from its description alone."""

import dataclasses
import math
import zlib

import ml_dtypes
import numpy as np

DTYPES = {
    "bool": np.bool_,
    "i8": np.int8,
    "u8": np.uint8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
}
HALVES = ("f16", "bf16")


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    op: str
    shape: tuple  # Of the operand.
    dtype: str = "f32"
    count: int = 0  # Of indices along `axis`, of patches or of bags.
    axis: int = 0
    window: tuple = ()  # A window's or a patch's size, a bag's, or a permutation.
    strides: tuple = ()
    padding: tuple = ()  # On both sides of each dimension.
    combiner: str = "add"
    index_dtype: str = "i64"
    spread: str = "uniform"  # Of the indices: also sorted, zipf or equal.
    in_place: bool = True
    every: int = 1  # The operand is every n-th column of a wider array.
    ours: str = ""  # Our operation, where the peers spell it just as they do `op`.
    to: str = "f32"  # For convert.
    expression: str = ""  # For map: one of those in expressions.py.
    index_sets: int = 1  # Taken in turn, so that small reads do not find their rows in the cache.

    @property
    def updates_in_place(self):
        return self.in_place and self.op in UPDATES

    def along(self, size):
        return (*self.shape[: self.axis], size, *self.shape[self.axis + 1 :])

    def windows(self):
        return tuple(
            (n + 2 * p - w) // s + 1
            for n, w, s, p in zip(self.shape, self.window, self.strides, self.padding, strict=True)
        )


UPDATES = {"put", "dense_scatter", "linear_scatter", "scatter", "update_slice", "update_subview"}
UPDATES |= {"map"}


def aligned(array):
    """On a cache line, as every library's own allocator would put it."""
    raw = np.empty(array.nbytes + 64, np.uint8)
    start = -raw.ctypes.data % 64
    result = raw[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    result[...] = array
    return result


class Inputs:
    """`x` is the operand, `indices` a list of index arrays or masks, and `u` the updates."""

    def __init__(self, case, widen_halves=False):
        self._case = case
        self._rng = np.random.default_rng(zlib.crc32(case.name.encode()))
        self._dtype = DTYPES["f32" if widen_halves and case.dtype in HALVES else case.dtype]
        self.wide = self._values((*case.shape[:-1], case.shape[-1] * case.every))
        self.x = self.wide[..., :: case.every]
        if case.op == "dense_to_sparse":
            self.x[self._rng.random(case.shape, np.float32) > 0.1] = 0
        self.indices = [self._index_set() for _ in range(case.index_sets)]
        shape = self._update_shape()
        self.u = None if shape is None else self._values(shape)

    def _values(self, shape):
        count = math.prod(shape)
        block = self._rng.random(min(count, 1_000_003), np.float32) - 0.5
        if self._case.dtype in HALVES:
            block = np.round(block * 16) / 16  # So that sums in f32 are exact.
        elif np.dtype(self._dtype).kind != "f":
            block = np.round((block + 0.5) * 100)
        return aligned(np.resize(block.astype(self._dtype), shape))

    def _ids(self, limit, shape):
        spread = self._case.spread
        if spread == "equal":
            ids = np.full(shape, limit // 2)
        elif spread == "zipf":
            ranks = np.exp(self._rng.random(shape) * np.log(limit)).astype(np.int64)
            ids = ranks * 2654435761 % limit
        else:
            ids = self._rng.integers(0, limit, shape)
        if spread == "sorted":
            ids = np.sort(ids, axis=self._case.axis if self._case.op.startswith("dense") else -1)
        return ids.astype(DTYPES[self._case.index_dtype])

    def _index_set(self):
        case = self._case
        match case.op:
            case "take" | "put":
                ids = self._ids(case.shape[case.axis], case.count)
            case "dense_gather" | "dense_scatter":
                ids = self._ids(case.shape[case.axis], case.along(case.count))
            case "linear_gather" | "linear_scatter":
                ids = self._ids(math.prod(case.shape), case.count)
            case "gather" | "scatter" | "sparse_to_dense":
                sizes = zip(case.shape[:2], case.window or (1, 1), strict=False)
                ids = np.stack([self._ids(n - w + 1, case.count) for n, w in sizes], axis=1)
            case "bag":
                ids = self._ids(case.shape[0], (case.count, *case.window))
            case "filter_by_mask":
                ids = self._rng.random(case.shape[case.axis], np.float32) < 0.5
            case _ if case.ours.startswith("dynamic"):
                ids = np.array(bounds(case)[0])
            case _:
                return None
        return aligned(ids)

    def _update_shape(self):
        case = self._case
        match case.op:
            case "put" | "dense_scatter":
                return case.along(case.count)
            case "linear_scatter" | "sparse_to_dense":
                return (case.count,)
            case "scatter":
                return (case.count, *case.window)
            case "select_and_scatter":
                return case.windows()
            case "map":
                return case.shape
            case "update_slice":
                return case.window
            case "update_subview":
                return self.x[box(case)].shape
        return None


def box(case):
    """The slices that the slicing operations read or write."""
    if case.window:
        return tuple(
            slice(1 if w < n else 0, w + (w < n), 1)
            for n, w in zip(case.shape, case.window, strict=True)
        )
    return tuple(slice(step - 1, n, step) for n, step in zip(case.shape, case.strides, strict=True))


def bounds(case):
    """The box's starts, stops and steps."""
    return tuple(zip(*((s.start, s.stop, s.step) for s in box(case)), strict=True))
