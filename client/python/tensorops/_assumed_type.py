"""The shape that a request was worked out for, and the steps that make the server check it."""

from typing import NamedTuple

from ._indexing import shape_guard
from ._schema import Fields


class AssumedType(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    version: int
    #: Whether the server gave this type during the call.
    is_fresh: bool = False
    #: Whether the request may run after more rows have been appended to a fresh type. Busy
    #: appenders could otherwise make every try fail.
    may_grow: bool = False

    @classmethod
    def of(cls, description: Fields) -> "AssumedType":
        return cls(description["dtype"], tuple(description["shape"]), description["version"])

    def has_same_rows(self, other: "AssumedType") -> bool:
        """Whether the two types differ in nothing but their length."""
        ranks_match = len(self.shape) == len(other.shape)
        return ranks_match and (self.dtype, self.shape[1:]) == (other.dtype, other.shape[1:])

    def holds_for(self, found: "AssumedType") -> bool:
        if not self.has_same_rows(found):
            return False
        return found.shape >= self.shape if self.may_grow else found.shape == self.shape

    def guard(self, name: str) -> list[Fields]:
        """Steps that fail the request unless the assumption holds."""
        has_not_shrunk, has_not_grown = shape_guard(name, self.shape)
        if not self.may_grow:
            return [has_not_shrunk, has_not_grown]
        # An append of no rows to an empty selection checks the rows' shape and dtype alone.
        return [
            has_not_shrunk,
            {"fill": {"dtype": "i64", "shape": [0]}, "results": "no_ids"},
            {"take": {"operand": name, "indices": "no_ids"}, "results": "found"},
            {"fill": {"dtype": self.dtype, "shape": [0, *self.shape[1:]]}, "results": "assumed"},
            {"append": {"operand": "found", "rows": "assumed"}, "results": "checked"},
        ]
