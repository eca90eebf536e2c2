"""NumPy's spellings: in place where the case is, and into a reused output where it takes one."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kernels.cases import DTYPES, box
from kernels.spelling import Spelling, each_spelling

VERSION = np.__version__
UFUNCS = {"add": np.add, "max": np.maximum}


def _updating(case, x, update):
    def run():
        target = x if case.in_place else x.copy()
        update(target)
        return target

    return run


def _at(case, x, index, u, flat=False):
    def update(target):
        target = target.reshape(-1) if flat else target
        if case.combiner == "replace":
            target[index] = u
        else:
            UFUNCS[case.combiner].at(target, index, u)

    return _updating(case, x, update)


def _copying(view):
    out = view.copy()
    return lambda: np.copyto(out, view) or out


def _shifted(case, x):
    """Combines one shifted view for each tap."""
    combine = UFUNCS[case.combiner]
    lowest = 0 if case.combiner == "add" else x.min()
    padding = [(p, p) for p in case.padding]
    views = [
        tuple(
            slice(t, t + (n - 1) * s + 1, s)
            for t, n, s in zip(tap, case.windows(), case.strides, strict=True)
        )
        for tap in np.ndindex(case.window)
    ]

    def run():
        padded = np.pad(x, padding, constant_values=lowest) if any(case.padding) else x
        out = padded[views[0]].copy()
        for view in views[1:]:
            combine(out, padded[view], out=out)
        return out

    return run


def _maps(case, x, u):
    out, scaled = x if case.in_place else np.empty_like(x), np.empty_like(u)
    if case.expression == "one":
        yield lambda: np.add(x, u, out)
        return
    decay, rate, low, high = (np.array(c, x.dtype) for c in (0.99, 0.01, -0.25, 0.25))

    def step():
        return np.subtract(np.multiply(x, decay, out), np.multiply(u, rate, scaled), out)

    yield lambda: np.minimum(np.maximum(step(), low, out=out), high, out=out)
    yield lambda: step().clip(low, high, out)


def _runs(case, x, i, u):
    lead = (slice(None),) * case.axis
    match case.op:
        case "take":
            out = np.take(x, i, case.axis)
            yield lambda: x.take(i, case.axis, out, "clip")
            yield lambda: x[(*lead, i)]
        case "put":
            yield _at(case, x, (*lead, i), u)
        case "dense_gather":
            yield lambda: np.take_along_axis(x, i, case.axis)
        case "dense_scatter":
            index = list(np.indices(i.shape, sparse=True))
            index[case.axis] = i
            yield _at(case, x, tuple(index), u)
        case "linear_gather":
            out = x.take(i)
            yield lambda: x.take(i, None, out, "clip")
        case "linear_scatter":
            yield _at(case, x, i, u, flat=True)
        case "gather":
            patches = sliding_window_view(x, case.window)
            yield lambda: patches[i[:, 0], i[:, 1], 0]
        case "bag":
            yield lambda: x.take(i, 0).sum(1)
        case "slice":
            yield _copying(x[box(case)])
        case "transpose":
            yield _copying(x.transpose(case.window))
        case "update_slice" | "update_subview":
            where = box(case)
            if case.op == "update_slice" or case.combiner == "replace":
                yield _updating(case, x, lambda t: t.__setitem__(where, u))
            else:
                yield _updating(case, x, lambda t: UFUNCS[case.combiner](t[where], u, out=t[where]))
        case "pad":
            yield lambda: np.pad(x, [(p, p) for p in case.padding])
        case "convert":
            out = x.astype(DTYPES[case.to])
            yield lambda: np.copyto(out, x, "unsafe") or out
        case "fill":
            yield lambda: x.fill(0) or x
        case "filter_by_mask":
            yield lambda: x.compress(i, case.axis)
            yield lambda: x[(*lead, i)]
        case "dense_to_sparse":
            yield lambda: x[np.nonzero(x != 0)]
        case "sparse_to_dense":

            def build():
                out = np.zeros(case.shape, u.dtype)
                np.add.at(out.reshape(-1), i[:, 0] * case.shape[1] + i[:, 1], u)
                return out

            yield build
        case "map":
            yield from _maps(case, x, u)
        case "reduce":
            yield lambda: UFUNCS[case.combiner].reduce(x, case.axis, dtype=x.dtype)
        case "reduce_window":
            yield _shifted(case, x)
            if x.ndim == 1 and case.combiner == "add" and x.dtype in (np.float32, np.float64):
                ones = np.ones(case.window, x.dtype)
                yield lambda: np.convolve(x, ones, "valid")


def spellings(case, inputs):
    return each_spelling(
        lambda i: (Spelling(run) for run in _runs(case, inputs.x, i, inputs.u)), inputs
    )
