"""ONNX Runtime's spellings, each a graph of one node. It cannot update an input in place."""

import numpy as np
import onnxruntime
from onnx import helper

from kernels.cases import DTYPES, bounds
from kernels.spelling import Spelling

VERSION = onnxruntime.__version__
onnxruntime.set_default_logger_severity(4)


def _node(case, x, i, u):
    """The operator, its attributes and its inputs."""
    reduction = {"reduction": "none" if case.combiner == "replace" else case.combiner}
    match case.op:
        case "take":
            return "Gather", {"axis": case.axis}, [x, i]
        case "linear_gather":
            return "Gather", {}, [x.reshape(-1), i]
        case "dense_gather":
            return "GatherElements", {"axis": case.axis}, [x, i]
        case "dense_scatter":
            return "ScatterElements", {"axis": case.axis, **reduction}, [x, i, u]
        case "put" if case.axis == 0:
            return "ScatterND", reduction, [x, i[:, None].astype(np.int64), u]
        case "filter_by_mask":
            return "Compress", {"axis": case.axis}, [x, i]
        case "slice":
            starts, stops, steps = bounds(case)
            return "Slice", {}, [x, *map(np.array, (starts, stops, range(x.ndim), steps))]
        case "pad":
            return "Pad", {}, [x, np.array(case.padding * 2)]
        case "transpose":
            return "Transpose", {"perm": case.window}, [x]
        case "convert":
            return "Cast", {"to": _onnx_type(DTYPES[case.to])}, [x]
        case "reduce":
            return (
                "ReduceSum" if case.combiner == "add" else "ReduceMax",
                {"keepdims": 0},
                [x, np.array([case.axis])],
            )
        case "reduce_window" if case.combiner == "max" and x.ndim == 4 and case.window[1] == 1:
            return (
                "MaxPool",
                {
                    "kernel_shape": case.window[2:],
                    "strides": case.strides[2:],
                    "pads": case.padding[2:] * 2,
                },
                [x],
            )
    raise NotImplementedError(case.op)


def _onnx_type(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def spellings(case, inputs):
    operator, attributes, arrays = _node(case, inputs.x, inputs.indices[0], inputs.u)
    names = [f"in{n}" for n in range(len(arrays))]
    result = DTYPES[case.to] if case.op == "convert" else inputs.x.dtype
    graph = helper.make_graph(
        [helper.make_node(operator, names, ["out"], **attributes)],
        "case",
        [
            helper.make_tensor_value_info(n, _onnx_type(a.dtype), a.shape)
            for n, a in zip(names, arrays, strict=True)
        ],
        [helper.make_tensor_value_info("out", _onnx_type(result), None)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    session = onnxruntime.InferenceSession(model.SerializeToString())

    def make(i):
        feed = dict(zip(names, _node(case, inputs.x, i, inputs.u)[2], strict=True))
        return Spelling(lambda: session.run(["out"], feed)[0])

    yield make
