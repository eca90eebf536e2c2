"""The sixteen headline workloads, those of `map`, and a seeded sweep over every operation."""

import itertools
import math
import random

from kernels.cases import Case
from kernels.expressions import EXPRESSIONS

M = 1 << 20
POOL = {"window": (1, 3, 3, 1), "padding": (0, 1, 1, 0)}

HEADLINE = [
    Case("K1", "take", (M, 64), count=262144),
    Case("K2", "take", (M, 128), count=1024, index_sets=512),
    Case("K3", "take", (16 * M,), count=4 * M),
    Case("K4", "dense_gather", (4096, 4096), count=1024, axis=1),
    Case("K5", "gather", (2048, 2048, 3), count=16384, window=(16, 16, 3)),
    Case("K6", "bag", (M, 64), count=4096, window=(32,), index_sets=8),
    Case("K7", "put", (M, 64), count=262144, spread="zipf"),
    Case("K8", "put", (16 * M,), count=4 * M),
    Case("K9", "put", (1024,), "i32", count=8 * M),
    Case("K10", "put", (100000, 32), count=M, combiner="max"),
    Case("K11", "dense_scatter", (4096, 4096), count=1024),
    Case("K12", "filter_by_mask", (16 * M,)),
    Case("K13", "slice", (8192, 4096), strides=(2, 2)),
    Case("K14", "reduce_window", (32, 56, 56, 64), strides=(1, 1, 1, 1), **POOL),
    Case("K15", "reduce_window", (4 * M,), window=(32,), strides=(1,), padding=(0,)),
    Case("K16", "select_and_scatter", (32, 112, 112, 64), strides=(1, 2, 2, 1), **POOL),
]

# Each expression, in place and into a new tensor, at sizes from L1 to past every cache.
MAPS = [
    Case(f"M{i}", "map", (elements,), expression=expression, in_place=in_place)
    for i, (expression, in_place, elements) in enumerate(
        itertools.product(EXPRESSIONS, (True, False), (1 << 10, 1 << 16, M, 32 * M)), 1
    )
]

OPERATIONS = [
    *["take", "put"] * 3,
    *["dense_gather", "dense_scatter", "reduce_window", "reduce"] * 2,
    *["linear_gather", "linear_scatter", "gather", "scatter", "bag", "slice", "update_slice"],
    *["update_subview", "pad", "transpose", "convert", "fill", "filter_by_mask"],
    *["dense_to_sparse", "sparse_to_dense", "select_and_scatter"],
    *["dynamic_slice", "dynamic_update_slice", "subview", "copy", "reshape"],
]
# The peers have one spelling for each of these pairs.
SPELLED_AS = {
    "dynamic_slice": "slice",
    "dynamic_update_slice": "update_slice",
    "subview": "slice",
    "copy": "slice",
    "reshape": "slice",
}
WIDTHS = [1, 3, 17, 100, 1000]
ANY_DTYPE = ["u8", "i16", "f16", "bf16", "f32", "f32", "i32", "f64", "i64"]
FLOATS = ["f16", "bf16", "f32", "f32", "f64"]


def _table(rng, elements):
    """A shape of about this many elements, and its longest axis: first, middle or last."""
    width = rng.choice([w for w in WIDTHS if w * 10 <= elements])
    rows = elements // width
    if width == 1:
        return (rows,), 0
    outer = max(2, round(rows**0.3))
    return rng.choice(
        [
            ((rows, width), 0),
            ((rows, width), 0),
            ((outer, rows // outer, width), 1),
            ((width, rows), 1),
        ]
    )


def _images(rng, elements):
    channels = rng.choice([c for c in (1, 3, 17, 100) if c * 64 <= max(elements, 64)])
    side = max(8, min(rng.choice([28, 100, 500]), math.isqrt(elements // channels)))
    batch = max(1, elements // (side * side * channels))
    size, step = rng.choice([(2, 2), (3, 1), (3, 2), (5, 1)])
    last = rng.random() < 0.5

    def place(spatial, other, channel):
        return (other, spatial, spatial, channel) if last else (other, channel, spatial, spatial)

    return {
        "shape": (batch, *place(side, batch, channels)[1:]),
        "window": place(size, 1, 1),
        "strides": place(step, 1, 1),
        "padding": place((size - 1) // 2, 0, 0),
    }


def _attributes(rng, op, elements):
    shape, axis = _table(rng, elements)
    count = max(1, shape[axis] // rng.choice([1, 4, 16]))
    indexed = {
        "index_dtype": rng.choice(["i32", "i64"]),
        "spread": rng.choice(["uniform", "uniform", "sorted", "zipf", "equal"]),
    }
    update = {
        "combiner": rng.choice(["add", "add", "max", "replace"]),
        "in_place": rng.random() < 0.7,
    }
    view = {"every": rng.choice([1, 1, 1, 2])}
    side = max(4, math.isqrt(elements))
    steps = tuple(rng.choice([1, 2, 3]) for _ in shape)
    match op:
        case "take" | "dense_gather":
            return {"shape": shape, "axis": axis, "count": count, **indexed, **view}
        case "put" | "dense_scatter":
            return {"shape": shape, "axis": axis, "count": count, **indexed, **update}
        case "linear_gather":
            return {"shape": shape, "count": elements // 4, **indexed}
        case "linear_scatter":
            return {"shape": shape, "count": elements // 4, **indexed, **update}
        case "gather" | "scatter":
            depth = rng.choice([d for d in (1, 3, 17) if d * 100 <= elements])
            side = math.isqrt(elements // depth)
            patch = min(side // 2, rng.choice([1, 3, 16]))
            count = max(1, elements // (2 * patch * patch * depth))
            extra = {**update, "combiner": "add"} if op == "scatter" else {}
            return {
                "shape": (side, side, depth),
                "window": (patch, patch, depth),
                "count": count,
                **indexed,
                **extra,
            }
        case "bag":
            width = rng.choice([w for w in WIDTHS if w * 10 <= elements])
            size = rng.choice([2, 10, 100])
            rows = elements // width
            return {
                "shape": (rows, width),
                "window": (size,),
                "count": max(1, rows // size),
                "dtype": rng.choice(FLOATS),
                **indexed,
            }
        case "slice" | "subview":
            return {"shape": shape, "strides": steps}
        case "copy" | "reshape":
            return {"shape": shape, "strides": (1,) * len(shape), **view}
        case "update_subview":
            return {"shape": shape, "strides": steps, **update}
        case "update_slice" | "dynamic_update_slice" | "dynamic_slice":
            return {
                "shape": shape,
                "window": tuple(max(1, n * 2 // 3) for n in shape),
                "in_place": update["in_place"],
            }
        case "pad":
            return {"shape": shape, "padding": tuple(rng.choice([1, 2]) for _ in shape)}
        case "transpose":
            shape = shape if len(shape) > 1 else (side, side)
            return {
                "shape": shape,
                "window": (1, 0)
                if len(shape) == 2
                else rng.choice([(0, 2, 1), (2, 0, 1), (1, 0, 2)]),
            }
        case "convert":
            dtype, to = rng.sample(sorted(set(ANY_DTYPE) - {"u8"}), 2)
            return {"shape": shape, "dtype": dtype, "to": to, **view}
        case "filter_by_mask":
            return {"shape": shape, "axis": axis, **view}
        case "sparse_to_dense":
            return {"shape": (side, side), "count": elements // 10, **indexed}
        case "reduce":
            return {
                "shape": shape,
                "axis": rng.randrange(len(shape)),
                "combiner": rng.choice(["add", "max"]),
                **view,
            }
        case "reduce_window":
            combiner = {"combiner": rng.choice(["add", "max"])}
            if rng.random() < 0.25:
                size = min(elements // 4, rng.choice([4, 30, 300]))
                return {
                    "shape": (elements,),
                    "window": (size,),
                    "strides": (1,),
                    "padding": (0,),
                    **combiner,
                }
            return {**_images(rng, elements), **combiner}
        case "select_and_scatter":
            return {**_images(rng, elements), "dtype": rng.choice(FLOATS)}
    return {"shape": shape}


def sweep(seed, count, most_elements):
    """Each operation in turn, with sizes spread evenly over the powers of ten from 100 up."""
    rng = random.Random(seed)
    for i in range(count):
        op = OPERATIONS[i % len(OPERATIONS)]
        elements = round(10 ** rng.uniform(2, math.log10(most_elements)))
        attributes = {"dtype": rng.choice(ANY_DTYPE), **_attributes(rng, op, elements)}
        ours = op if op in SPELLED_AS else ""
        yield Case(f"{seed}/{i}", SPELLED_AS.get(op, op), ours=ours, **attributes)


def describe(case):
    plain = Case("", "", ())
    changed = {
        k: v
        for k, v in vars(case).items()
        if v != vars(plain)[k] and k not in ("name", "op", "ours", "shape", "dtype")
    }
    details = " ".join(f"{k}={v}".replace(" ", "") for k, v in changed.items())
    return f"{case.ours or case.op} {case.dtype}{list(case.shape)} {details}".strip()
