"""Prints tensorops/_operations.pyi. Run it when an operation changes."""

from tensorops._operations import Operations, TensorOperations
from tensorops._schema import OPERATIONS, Field, Operation

HEAD = """\
# Written by write_stub.py from the .proto files. Do not edit it.
# fmt: off
from collections.abc import Callable, Sequence
from typing import Any, Generic, Literal, TypeVar

from ._schema import Fields, Operation

R = TypeVar("R")
_Tensor = Any  # An array of any library, a list, a scalar, a stored tensor or a batch's result.
_Ints = int | Sequence[int]"""
CALL = (
    "    def _call(self, operation: Operation, args: tuple[Any, ...], fields: Fields) -> Any: ..."
)


def wrap(start: str, pieces: list[str], indent: str) -> str:
    lines = [start + pieces[0]]
    for piece in pieces[1:]:
        if len(lines[-1]) + len(piece) + 2 < 100:
            lines[-1] += ", " + piece
        else:
            lines[-1] += ","
            lines.append(indent + piece)
    return "\n".join(lines)


def has_choices(field: Field) -> bool:
    return bool(field.choices) and field.type != "Dtype"


def alias(field: Field) -> str:
    return "_" + field.name.title().replace("_", "")


def annotation(field: Field) -> str:
    if has_choices(field):
        return alias(field) + (" | Callable[..., Any]" if field.type == "Combiner" else "")
    integer = "_Ints" if field.repeated else "int"
    types = {"string": "_Tensor", "bool": "bool", "double": "float"}
    return (types | {"int64": integer, "uint64": integer}).get(field.type, "Any")


def method(operation: Operation, skipped: int) -> str:
    one_result = not (operation.fields[0].repeated or len(operation.results) > 1)
    is_plain = not (operation.reports_first_row or (skipped and operation.updates))
    returns = "R" if one_result and is_plain else "Any"
    fields = [f"{field.name}: {annotation(field)} = ..." for field in operation.fields[skipped:]]
    pieces = ["self", *fields, f"**options: Any) -> {returns}: ..."]
    return wrap(f"    def {operation.name}(", pieces, " " * 8)


def main() -> None:
    print(HEAD)
    fields = (field for operation in OPERATIONS.values() for field in operation.fields)
    for name, choices in {alias(f): f.choices for f in fields if has_choices(f)}.items():
        print(wrap(f"{name} = Literal[", [f'"{choice}"' for choice in choices], " " * 4) + "]")
    for skipped, owner in enumerate([Operations, TensorOperations]):
        print(f"\nclass {owner.__name__}(Generic[R]):\n{CALL}")
        for operation in OPERATIONS.values():
            if hasattr(owner, operation.name):
                print(method(operation, skipped))


if __name__ == "__main__":
    main()
