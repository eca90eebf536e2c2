"""The core, through RunProgram: with its default settings, and every check made on every call."""

import ctypes
import json
import math
import os
import weakref

import numpy as np

from kernels.cases import DTYPES, bounds, box
from kernels.expressions import evaluate

core = ctypes.PyDLL(os.environ["TENSOROPS_BENCH_CORE"])
for function, result in [
    (core.Prepare, ctypes.c_void_p),
    (core.Runner, ctypes.py_object),
    (core.ResultData, ctypes.c_void_p),
    (core.ResultBytes, ctypes.c_int64),
    (core.PeakBytes, ctypes.c_int64),
]:
    function.restype = result
VERSION = ""


def _computation(case):
    instructions = []

    def emit(op, **fields):
        instructions.append({"name": f"v{len(instructions)}", "op": f"OPCODE_{op}", **fields})
        return instructions[-1]["name"]

    def apply(operation, *operands):
        dtype = f"DTYPE_{case.dtype.upper()}"
        names = [
            x if isinstance(x, str) else emit("CONSTANT", dtype=dtype, float_value=x)
            for x in operands
        ]
        return emit(operation.removesuffix("imum").upper(), operands=names)

    return {"results": [evaluate(case.expression, "x0", "x1", apply)], "instructions": instructions}


def _operation(case, x):
    """The step's field and attributes, over the names x, i and u."""
    combiner = {"combiner": f"COMBINER_{case.combiner.upper()}"}
    rank = len(case.shape)
    window = {
        "window_dimensions": case.window,
        "window_strides": case.strides,
        "padding_low": case.padding,
        "padding_high": case.padding,
    }
    match case.ours or case.op:
        case "take":
            return {"operand": x, "indices": "i", "axis": case.axis}
        case "put":
            return {"operand": x, "indices": "i", "updates": "u", "axis": case.axis, **combiner}
        case "dense_gather":
            return {"input": x, "index": "i", "dim": case.axis}
        case "dense_scatter":
            return {"input": x, "index": "i", "src": "u", "dim": case.axis, **combiner}
        case "linear_gather" | "bag":
            return {"operand": x, "indices": "i"}
        case "linear_scatter":
            return {"operand": x, "indices": "i", "updates": "u", **combiner}
        case "gather":
            return {
                "operand": x,
                "start_indices": "i",
                "offset_dims": [1, 2, 3],
                "start_index_map": [0, 1],
                "index_vector_dim": 1,
                "slice_sizes": case.window,
            }
        case "scatter":
            return {
                "inputs": [x],
                "scatter_indices": "i",
                "updates": ["u"],
                "update_window_dims": [1, 2, 3],
                "scatter_dims_to_operand_dims": [0, 1],
                "index_vector_dim": 1,
                **combiner,
            }
        case "slice":
            fields = ("start_indices", "limit_indices", "strides")
            return {"operand": x, **dict(zip(fields, bounds(case), strict=True))}
        case "dynamic_slice":
            return {"operand": x, "start_indices": "i", "slice_sizes": case.window}
        case "update_slice":
            return {"operand": x, "update": "u", "start_indices": bounds(case)[0]}
        case "dynamic_update_slice":
            return {"operand": x, "update": "u", "start_indices": "i"}
        case "subview" | "update_subview":
            view = {
                "operand": x,
                "offsets": bounds(case)[0],
                "sizes": [len(range(s.start, s.stop, s.step)) for s in box(case)],
                "strides": case.strides,
            }
            return view if case.ours else {**view, "update": "u", **combiner}
        case "reshape":
            return {"operand": x, "shape": [math.prod(case.shape)]}
        case "pad":
            return {
                "operand": x,
                "edge_padding_low": case.padding,
                "edge_padding_high": case.padding,
            }
        case "transpose":
            return {"operand": x, "permutation": case.window}
        case "convert":
            return {"operand": x, "dtype": f"DTYPE_{case.to.upper()}"}
        case "fill":
            return {"shape": case.shape, "dtype": f"DTYPE_{case.dtype.upper()}"}
        case "filter_by_mask":
            return {"operand": x, "mask": "i", "axis": case.axis}
        case "dense_to_sparse" | "copy":
            return {"operand": x}
        case "sparse_to_dense":
            return {"indices": "i", "values": "u", "shape": case.shape}
        case "map":
            return {"operands": [x, "u"], "computation": _computation(case)}
        case "reduce":
            return {"operand": x, "dimensions": [case.axis % rank], **combiner}
        case "reduce_window":
            return {"inputs": [x], **window, **combiner}
        case "select_and_scatter":
            return {"operand": x, "source": "u", **window}
    raise ValueError(case.op)


class Call:
    def __init__(self, case, inputs, i, attributes=None):
        self._dtype = DTYPES[case.to if case.op == "convert" else case.dtype]
        x = "@x" if case.updates_in_place else "x"
        arrays = {"wide" if case.every > 1 else x: inputs.wide, "i": i, "u": inputs.u}
        arrays = {name: array for name, array in arrays.items() if array is not None}
        steps = [
            {
                case.ours or case.op: attributes or _operation(case, x),
                "results": [x] if case.updates_in_place else [],
            }
        ]
        if case.every > 1:
            strides = [*[1] * (len(case.shape) - 1), case.every]
            view = {
                "operand": "wide",
                "offsets": [0] * len(strides),
                "sizes": case.shape,
                "strides": strides,
            }
            steps.insert(0, {"subview": view, "results": [x]})
        names = {np.dtype(dtype): name.upper() for name, dtype in DTYPES.items()}
        tensors = [
            {"name": name, "dtype": f"DTYPE_{names[a.dtype]}", "shape": a.shape}
            for name, a in arrays.items()
        ]
        pointers = (ctypes.c_void_p * len(arrays))(*(a.ctypes.data for a in arrays.values()))
        self._call = ctypes.c_void_p(
            core.Prepare(json.dumps({"inputs": tensors, "steps": steps}).encode(), pointers)
        )
        self._arrays = arrays  # The core only borrows them.
        self.run = core.Runner(self._call)
        weakref.finalize(self.run, core.Release, self._call)

    def answer(self):
        core.RunAndKeep(self._call)
        data = ctypes.string_at(core.ResultData(self._call), core.ResultBytes(self._call))
        return np.frombuffer(data, self._dtype)

    def serial_shares(self, threads):
        shares = (ctypes.c_double * 2)()
        core.SerialShares(self._call, threads, shares)
        return tuple(shares)

    def peak_bytes(self):
        return core.PeakBytes(self._call)


def spellings(case, inputs):
    yield lambda i: Call(case, inputs, i)
