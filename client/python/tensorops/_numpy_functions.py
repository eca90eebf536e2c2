"""NumPy's functions and ufuncs, when they are given a stored tensor.

Those that need only its type, a part of it or a reduction fetch only that. Those that write to it
run on the server or are refused, since they would change a copy. The rest get a download.
"""

import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from ._access import TensorAccess
from ._arrays import Array
from ._computation import TRACEABLE_UFUNCS
from ._in_place import apply_in_place
from ._partial_reads import PARTIAL_READS
from ._reductions import reduce_as_numpy
from .errors import InvalidArgumentError

# fmt: off
_NEED_NO_VALUES = {
    np.shape, np.ndim, np.size, np.result_type, np.can_cast, np.common_type, np.iscomplexobj,
    np.isrealobj, np.tril_indices_from, np.triu_indices_from, np.diag_indices_from, np.empty_like,
    np.zeros_like, np.ones_like,
}
_WRITE_TO_FIRST_ARGUMENT = {
    np.copyto, np.put, np.place, np.putmask, np.put_along_axis, np.fill_diagonal,
}
_ELEMENTWISE = {np.clip, np.round, np.around}
_REDUCTIONS = {
    np.sum: "sum", np.mean: "mean", np.min: "min", np.amin: "min", np.max: "max", np.amax: "max",
}
# In older releases of NumPy, functions written in C have no signature. These ones can write.
_PARAMETERS: dict[Any, tuple[str, ...]] = {
    np.copyto: ("dst",), np.putmask: ("a",), np.dot: ("a", "b", "out"),
    np.concatenate: ("arrays", "axis", "out"),
}
# fmt: on


def apply_ufunc(ufunc: Any, method: str, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if method == "at" and isinstance(tensor := operands[0], TensorAccess):
        if len(operands) == 3:
            tensor.write(operands[1], operands[2], combiner=ufunc)
        else:
            tensor.write(operands[1], False, combiner=lambda old, _: ufunc(old))
        return None
    outs = options.get("out", ())
    if any(isinstance(out, TensorAccess) for out in outs):
        if method != "__call__" or ufunc not in TRACEABLE_UFUNCS or len(options) > 1:
            raise _cannot_be_out(ufunc)
        apply_in_place(outs[0], ufunc, operands)
        return outs[0]
    return _call_with_arrays(getattr(ufunc, method), operands, options, TensorAccess._download)


def apply_function(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    names = _parameter_names(function)
    arguments = dict(zip(names, args, strict=False)) | kwargs
    first: Any = arguments.get(names[0]) if names else None
    if function in _REDUCTIONS and _reduces_on_server(first, arguments):
        axis, dtype, out, keepdims = map(arguments.get, ("axis", "dtype", "out", "keepdims"))
        name = _REDUCTIONS[function]
        # NumPy checks the arguments first, so this error means that shards hold the tensor.
        with contextlib.suppress(InvalidArgumentError):
            return reduce_as_numpy(first.refresh(), name, axis, dtype, out, bool(keepdims))
    if function in _ELEMENTWISE and isinstance(out := arguments.pop("out", None), TensorAccess):
        return _write_elementwise(function, arguments, out)
    writes_first = function in _WRITE_TO_FIRST_ARGUMENT or (
        function is np.nan_to_num and not arguments.get("copy", True)
    )
    if isinstance(first if writes_first else arguments.get("out"), TensorAccess):
        raise TypeError(
            f"numpy.{function.__name__} cannot write to a stored tensor: assign to it, as in "
            "tensor[key] = values"
        )
    if function in PARTIAL_READS and isinstance(arguments.get("a", first), TensorAccess):
        return PARTIAL_READS[function](*args, **kwargs)
    if function is np.full_like:
        # Apart from the others, since a stored tensor as its `fill_value` does need its values.
        return function(**arguments | {"a": _current_stand_in(first)})
    convert = _current_stand_in if function in _NEED_NO_VALUES else TensorAccess._download
    return _call_with_arrays(function, args, kwargs, convert)


def _write_elementwise(function: Any, arguments: dict[str, Any], out: TensorAccess) -> TensorAccess:
    """Runs a function that is not a ufunc, but acts as one, with a stored tensor as its `out`."""
    if function is np.clip and arguments.keys() <= {"a", "a_min", "a_max", "min", "max"}:
        operands = {name: value for name, value in arguments.items() if value is not None}
    elif function is not np.clip and arguments.get("decimals", 0) == 0:
        operands = {"a": arguments["a"]}
    else:
        raise _cannot_be_out(function)

    @functools.wraps(function)
    def call(*values: Any) -> Any:
        return function(**arguments | dict(zip(operands, values, strict=True)))

    apply_in_place(out, call, list(operands.values()))
    return out


def _cannot_be_out(function: Any) -> TypeError:
    return TypeError(
        f"this use of numpy.{function.__name__} cannot run on the server, so a stored tensor "
        "cannot be its `out`: assign to it, as in tensor[...] = values"
    )


@functools.cache
def _parameter_names(function: Any) -> tuple[str, ...]:
    """Those that can be given by position."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return _PARAMETERS.get(function, ())
    return tuple(p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD)


def _reduces_on_server(tensor: Any, arguments: dict[str, Any]) -> bool:
    plain = arguments.keys() <= {"a", "axis", "dtype", "out", "keepdims"}
    return plain and isinstance(tensor, TensorAccess)


def _current_stand_in(tensor: TensorAccess) -> Array:
    return tensor.refresh()._stand_in()


def _call_with_arrays(
    function: Any,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    convert: Callable[[TensorAccess], Array],
) -> Any:
    """Calls `function` with each stored tensor converted, once however often it is given."""
    arrays: dict[int, Array] = {}

    def replace(value: Any) -> Any:
        if isinstance(value, TensorAccess):
            if id(value) not in arrays:
                arrays[id(value)] = convert(value)
            return arrays[id(value)]
        if isinstance(value, list | tuple):
            return (list if isinstance(value, list) else tuple)(map(replace, value))
        return value

    args, kwargs = replace(args), {name: replace(value) for name, value in kwargs.items()}
    if not arrays:
        # The tensor is in another kind of container, where NumPy would find it again, or is `like`.
        raise TypeError("a stored tensor cannot be given in this way: give numpy.asarray(tensor)")
    return function(*args, **kwargs)
