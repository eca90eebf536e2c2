"""The operations, run in this process."""

from typing import Any, NoReturn

import numpy as np

from . import _native
from ._arrays import NUMBER_OF_DTYPE, Array, as_dtype
from ._operations import Operations
from ._schema import Fields, Operation
from ._steps import Step
from ._values import is_torch


def _refuse_stored(value: Any) -> NoReturn:
    raise TypeError(f"tensorops.local takes only arrays, not {value!r}")


class Local(Operations[Array]):
    """Every operation, on arrays and with no server.

    With `in_place=True`, an update changes its operand and returns None.
    """

    def _call(self, operation: Operation, args: tuple[Any, ...], fields: Fields) -> Any:
        in_place, timeout = fields.pop("in_place", False), fields.pop("timeout", None)
        operation.bind(args, fields)
        inputs: dict[str, Array] = {}
        step = Step(operation, fields, inputs, _refuse_stored, in_place)
        if in_place:
            _write_in_place(step, inputs)
        outputs = _native.execute_locally({"steps": [step.message]}, inputs, timeout)[0]
        return None if in_place else step.returned(outputs)


def _write_in_place(step: Step, inputs: dict[str, Array]) -> None:
    """Gives the targets the names of stored tensors, since the core updates only those in place."""
    if not step.operation.can_run_in_place:
        raise TypeError(f"{step.operation.name}() is not an update, so it cannot run in place")
    names = step.target_names()
    targets = [inputs.pop(name) for name in names]
    for i, (value, target) in enumerate(zip(step.given_targets, targets, strict=False)):
        if not (isinstance(value, np.ndarray) or (is_torch(value) and value.device.type == "cpu")):
            raise TypeError("in_place needs a NumPy array, or a PyTorch tensor on the CPU")
        as_dtype(target.dtype)
        packed = all(stride % target.itemsize == 0 for stride in target.strides)
        usable = target.dtype in NUMBER_OF_DTYPE and target.flags.aligned and packed
        if not (usable and target.flags.writeable):
            raise ValueError("in_place needs a writeable, aligned array in native byte order")
        if any(np.shares_memory(target, other) for other in targets[:i]):
            raise ValueError("the arrays to update in place overlap")
    stored = step.message["results"] = ["@" + name for name in names]
    inputs.update(zip(stored, targets, strict=True))
    first = step.operation.fields[0]
    if first.repeated:
        step.fields[first.name][: len(stored)] = stored
    else:
        step.fields[first.name] = stored[0]
