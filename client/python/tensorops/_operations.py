"""A method for each operation. `_operations.pyi` gives their signatures to type checkers."""

import inspect
import textwrap
from typing import Any, Generic, TypeVar

from ._schema import OPERATIONS, Fields, Operation

R = TypeVar("R")


class Operations(Generic[R]):
    """Each method takes its operation's fields, in the order of the .proto file or by name."""

    def _call(self, operation: Operation, args: tuple[Any, ...], fields: Fields) -> Any:
        raise NotImplementedError


class TensorOperations(Generic[R]):
    """The same, with this tensor as the first field."""

    def _call(self, operation: Operation, args: tuple[Any, ...], fields: Fields) -> Any:
        raise NotImplementedError


def _method(operation: Operation, skipped: int) -> Any:
    def method(self: Any, /, *args: Any, **fields: Any) -> Any:
        return self._call(operation, args, fields)

    shown = operation.fields[skipped:]
    lines = [f"{field.name}: {field.help}" for field in shown]
    method.__name__ = method.__qualname__ = operation.name
    method.__doc__ = "\n".join(textwrap.fill(line, 96) for line in [operation.help, "", *lines])
    parameter = inspect.Parameter
    method.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            parameter("self", parameter.POSITIONAL_ONLY),
            *(parameter(f.name, parameter.POSITIONAL_OR_KEYWORD, default=None) for f in shown),
            parameter("options", parameter.VAR_KEYWORD),
        ]
    )
    return method


for _operation in OPERATIONS.values():
    setattr(Operations, _operation.name, _method(_operation, skipped=0))
    if _operation.has_operand:
        setattr(TensorOperations, _operation.name, _method(_operation, skipped=1))
