"""PyTorch's spellings. Indices are widened beforehand wherever it needs i64."""

import numpy as np
import torch
from torch.nn import functional

from kernels.cases import DTYPES, box
from kernels.spelling import Spelling, each_spelling

VERSION = torch.__version__
torch.set_grad_enabled(False)


def _tensor(array):
    if array is None:
        return None
    if array.dtype == DTYPES["bf16"]:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def _to_numpy(tensor):
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()


def _into(function, *arguments):
    out = function(*arguments)
    return lambda: function(*arguments, out=out)


def _copying(view, dtype=None):
    out = torch.empty(view.shape, dtype=dtype or view.dtype)
    return lambda: out.copy_(view)


def _scatters(case, x, axis, i, u):
    """`i` is 1-D, or has the shape of `u`."""
    target = (lambda: x) if case.in_place else x.clone
    wide = i.long()
    if i.dim() < u.dim():
        wide = wide.view([-1 if d == axis else 1 for d in range(u.dim())]).expand_as(u)
    if case.combiner == "add":
        yield lambda: target().scatter_add_(axis, wide, u)
    elif case.combiner == "max":
        yield lambda: target().scatter_reduce_(axis, wide, u, "amax")
    else:
        yield lambda: target().scatter_(axis, wide, u)
    if i.dim() == 1:
        long = i.long()
        yield {
            "add": lambda: target().index_add_(axis, i, u),
            "max": lambda: target().index_reduce_(axis, i, u, "amax"),
            "replace": lambda: target().index_copy_(axis, long, u),
        }[case.combiner]


def _pools(case, x, u):
    if x.dim() == 1:
        windows = x.unfold(0, case.window[0], 1)
        yield (
            (lambda: windows.sum(1, dtype=x.dtype))
            if case.combiner == "add"
            else (lambda: windows.amax(1))
        )
        return
    last = case.window[1] > 1
    order, back = ((0, 3, 1, 2), (0, 2, 3, 1)) if last else ((0, 1, 2, 3), (0, 1, 2, 3))
    x = x.permute(order)
    size, step, pad = ([values[2]] * 2 for values in (case.window, case.strides, case.padding))
    if case.op == "select_and_scatter":
        u = u.permute(order)
        backward = torch.ops.aten.max_pool2d_with_indices_backward
        yield lambda: backward(
            u,
            x,
            size,
            step,
            pad,
            [1, 1],
            False,
            functional.max_pool2d(x, size, step, pad, return_indices=True)[1],
        ).permute(back)
    elif case.combiner == "add":
        yield lambda: functional.avg_pool2d(x, size, step, pad, divisor_override=1).permute(back)
    else:
        yield lambda: functional.max_pool2d(x, size, step, pad).permute(back)


def _updating(case, x, u):
    where = box(case)
    combiner = "replace" if case.op == "update_slice" else case.combiner
    apply = {
        "replace": torch.Tensor.copy_,
        "add": torch.Tensor.add_,
        "max": torch.Tensor.clamp_min_,
    }[combiner]

    def run():
        target = x if case.in_place else x.clone()
        apply(target[where], u)
        return target

    return run


@torch.compile(dynamic=False)
def _compiled_step(out, x, u):
    return out.copy_((x * 0.99 - u * 0.01).clamp(-0.25, 0.25))


def _maps(case, x, u):
    out = x if case.in_place else torch.empty_like(x)
    if case.expression == "one":
        yield (lambda: x.add_(u)) if case.in_place else (lambda: torch.add(x, u, out=out))
    else:
        decay = torch.tensor(0.99, dtype=x.dtype)
        yield lambda: torch.mul(x, decay, out=out).sub_(u, alpha=0.01).clamp_(-0.25, 0.25)
        yield lambda: _compiled_step(out, x, u)


def _runs(case, x, i, u):
    match case.op:
        case "take":
            yield _into(torch.index_select, x, case.axis, i)
            if x.dim() == 1:
                yield _into(torch.take, x, i.long())
        case "put" | "dense_scatter":
            yield from _scatters(case, x, case.axis, i, u)
        case "dense_gather":
            yield _into(torch.gather, x, case.axis, i.long())
        case "linear_gather":
            yield _into(torch.take, x, i.long())
            yield _into(torch.index_select, x.view(-1), 0, i)
        case "linear_scatter":
            yield from _scatters(case, x.view(-1), 0, i, u)
        case "gather":
            (height, width, depth), (tall, wide, _) = case.shape, case.window
            row = width * depth
            patches = x.as_strided(
                (height - tall + 1, width - wide + 1, tall, wide * depth), (row, depth, row, 1)
            )
            yield lambda: patches[i[:, 0], i[:, 1]]
        case "bag":
            yield lambda: functional.embedding_bag(i, x, mode="sum")
        case "slice":
            yield _copying(x[box(case)])
        case "transpose":
            yield _copying(x.permute(case.window))
        case "convert":
            yield _copying(x, _tensor(np.empty(1, DTYPES[case.to])).dtype)
        case "update_slice" | "update_subview":
            yield _updating(case, x, u)
        case "pad":
            padding = [p for p in reversed(case.padding) for _ in range(2)]
            yield lambda: functional.pad(x, padding)
        case "fill":
            yield x.zero_
        case "filter_by_mask":
            yield lambda: x.index_select(case.axis, i.nonzero()[:, 0])
            if x.dim() == 1:
                yield lambda: x.masked_select(i)
        case "dense_to_sparse":
            yield lambda: x[x.nonzero(as_tuple=True)]
        case "sparse_to_dense":
            yield lambda: x.zero_().view(-1).index_add_(0, i[:, 0] * case.shape[1] + i[:, 1], u)
        case "map":
            yield from _maps(case, x, u)
        case "reduce":
            yield (
                (lambda: x.sum(case.axis, dtype=x.dtype))
                if case.combiner == "add"
                else (lambda: x.amax(case.axis))
            )
        case "reduce_window" | "select_and_scatter":
            yield from _pools(case, x, u)


def spellings(case, inputs):
    x, u = _tensor(inputs.x), _tensor(inputs.u)
    return each_spelling(
        lambda i: (Spelling(run, _to_numpy) for run in _runs(case, x, _tensor(i), u)), inputs
    )
