"""The operations and their fields, as operations.proto describes them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from . import _native
from ._conveniences import add_dimension_numbers, rank_of

Fields = dict[str, Any]


class Field(NamedTuple):
    name: str
    type: str  # The name of its enum or message, or else its protobuf type.
    role: str  # Such as "operand" or "indices". Empty for an attribute, which names no tensor.
    repeated: bool
    choices: list[str]
    last_dim_of: str
    all_dims_of: str
    gives_results: bool
    help: str


class Operation:
    def __init__(self, name: str, help: str, fields: Sequence[Any], results: Sequence[str]) -> None:
        self.name, self.help = name, help
        self.fields = [Field(*field) for field in fields]
        #: The role of each result. Empty if there is one for each tensor of the first field, or
        #: if the operation is elementwise.
        self.results = results
        #: Whether it applies its computation to each element, and has that computation's results.
        self.is_elementwise = any(field.gives_results for field in self.fields)
        self.names = tuple(field.name for field in self.fields)
        self.known = frozenset(self.names)
        self.updates = self.fields[0].role == "updated"
        #: Whether a reply's `first_rows` has an entry for it.
        self.reports_first_row = name == "append"
        self.can_run_in_place = self.updates or self.is_elementwise
        self.has_operand = self.updates or self.fields[0].role == "operand"
        #: For each field that names tensors: its name, whether they have the operand's dtype, and
        #: whether there are several.
        self.operands = [(f.name, f.role != "indices", f.repeated) for f in self.fields if f.role]
        by_type = {field.type: field.name for field in self.fields}
        self.dtype_field = by_type.get("Dtype", "")
        self.combiner_field = by_type.get("Combiner", "")
        self.computation_field = by_type.get("Computation", "")
        #: Whether its computation gives the elements for its combiner, rather than replacing that.
        self.maps_operand = name == "reduce"
        self._defaulted = [f for f in self.fields if f.last_dim_of or f.all_dims_of]

    def bind(self, args: tuple[Any, ...], fields: Fields) -> None:
        """Moves positional arguments into `fields`, and adds the defaults that depend on a rank."""
        count = len(fields) + len(args)
        fields.update(zip(self.names, args))  # noqa: B905
        if len(fields) != count:
            raise TypeError(f"{self.name}() got too many arguments, or one of them twice")
        if "dimension_numbers" in fields:
            add_dimension_numbers(self.known, fields)
        for field in self._defaulted:
            _add_default(field, fields)


def _add_default(field: Field, fields: Fields) -> None:
    """The protocol's zero and empty list would mislead here, so these follow JAX and NumPy."""
    given, tensor = fields.get(field.name), fields.get(field.last_dim_of or field.all_dims_of)
    if tensor is None:
        return
    if field.all_dims_of and given is None:
        fields[field.name] = list(range(rank_of(tensor, field.name)))
    elif field.last_dim_of and (given is None or given < 0):
        rank = max(rank_of(tensor, f"an {field.name} from 0 up"), 1)
        fields[field.name] = rank + (-1 if given is None else given)


OPERATIONS = {operation[0]: Operation(*operation) for operation in _native.operations()}
