"""A stored tensor's name, and what is known of its shape and dtype."""

import math
from typing import Any, Protocol, TypeVar

import numpy as np

from ._arrays import Array, Dtype, dtype_named
from ._changes import changes_of
from ._schema import Fields
from ._steps import Named

Self = TypeVar("Self", bound="TensorDescription")


class Describer(Protocol):
    """A client, as far as a description needs one."""

    @property
    def address(self) -> str: ...

    def _describe(self, name: str) -> Fields: ...


def _without_attributes(description: Fields) -> Fields:
    """Attributes are never remembered, and would make a handle and its pickle large."""
    return {field: value for field, value in description.items() if field != "attributes"}


class TensorDescription(Named):
    """Any process may change the length, so `shape` always asks the server.

    The rest is asked for at first use, and again after this process has replaced the tensor.
    """

    def __init__(self, client: Describer, name: str, description: Fields | None = None) -> None:
        self._client, self._name = client, name
        self._changes = changes_of(client.address, name)
        # The description, and the last replacement before it was asked for.
        self._cached = (
            description and _without_attributes(description),
            self._changes.last_replacement,
        )

    def refresh(self: Self) -> Self:
        """Asks the server for the shape and dtype again."""
        self._fetch_description()
        return self

    def _fetch_description(self) -> Fields:
        replacement = self._changes.last_replacement
        description = _without_attributes(self._client._describe(self._name))
        self._cached = description, replacement
        return description

    def _cached_description(self) -> Fields | None:
        description, replacement = self._cached
        return description if replacement is self._changes.last_replacement else None

    def _stand_in(self) -> Array:
        """Zeros of this shape and dtype that take no memory, for NumPy to check or to describe."""
        return np.broadcast_to(np.zeros((), self.dtype), self._known_shape)

    def _note_write(self) -> None:
        self._changes.note_write()

    def _known_description(self) -> Fields:
        return self._cached_description() or self._fetch_description()

    def _described(self, field: str) -> Any:
        return self._known_description()[field]

    @property
    def _known_shape(self) -> tuple[int, ...]:
        """The shape as last seen, whose length may be out of date."""
        return tuple(self._described("shape"))

    @property
    def name(self) -> str:
        return self._name[1:]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._fetch_description()["shape"])

    @property
    def dtype(self) -> Dtype:
        return dtype_named(self._described("dtype"))

    @property
    def ndim(self) -> int:
        return len(self._known_shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def ephemeral(self) -> bool:
        return bool(self._described("ephemeral"))

    @property
    def version(self) -> int:
        """The current version, for which it asks the server."""
        return int(self._fetch_description()["version"])
