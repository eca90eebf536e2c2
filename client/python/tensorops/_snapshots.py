"""Renames stored tensors, and makes and uses snapshots."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from ._catalog import CatalogClient
from ._changes import changes_of, names_in_use
from ._description import TensorDescription
from ._schema import Fields
from ._steps import pop_request_options, stored_name

_OPTIONS = frozenset({"if_versions", "request_id", "timeout"})


class Snapshot(NamedTuple):
    name: str
    prefix: str
    time: datetime
    #: How many tensors it has, and their size.
    tensors: int
    bytes: int
    #: Roughly the disk space that deleting it would free.
    held_bytes: int


class SnapshotClient(CatalogClient):
    """The part of a client that changes many names at once.

    Each change is atomic, and takes the options `if_versions`, `request_id` and `timeout`.
    """

    def rename(self, names: Mapping[Any, str | TensorDescription], **options: Any) -> None:
        """Gives each tensor its new name, with no copy. A handle stays with its name."""
        if not isinstance(names, Mapping):
            raise TypeError("rename() needs a mapping from old names to new ones")
        renamed = {self._name_of(old): self._name_of(new) for old, new in names.items()}
        if len(renamed) < len(names):
            raise ValueError("a tensor is renamed twice")
        if renamed:
            self._change_catalog(
                {"rename": {"names": renamed}}, options, [*renamed, *renamed.values()]
            )

    def snapshot(self, name: str, prefix: str = "", **options: Any) -> None:
        """Keeps the durable tensors whose names start with `prefix` as they are at this instant."""
        self._change_catalog({"create_snapshot": {"name": name, "prefix": prefix}}, options)

    def snapshots(self) -> list[Snapshot]:
        """The oldest first."""
        epoch = datetime.fromtimestamp(0, UTC)
        return [
            Snapshot(**fields | {"time": epoch + timedelta(microseconds=fields["time"])})
            for fields in self._connect().snapshots(self.timeout)["snapshots"]
        ]

    def delete_snapshot(self, name: str, **options: Any) -> None:
        self._change_catalog({"delete_snapshot": {"name": name}}, options)

    def rollback(self, name: str, **options: Any) -> None:
        """Puts a snapshot's tensors back, with new versions. Other tensors are left alone."""
        self._change_catalog({"rollback": {"snapshot": name}}, options, names_in_use(self.address))

    def clone_snapshot(self, name: str, prefix: str, **options: Any) -> None:
        """Stores a snapshot's tensors under `prefix` + their names, none of which may be taken."""
        change = {"clone_snapshot": {"snapshot": name, "prefix": prefix}}
        names = (
            each for each in names_in_use(self.address) if each.startswith(stored_name(prefix))
        )
        self._change_catalog(change, options, names)

    def _name_of(self, tensor: Any) -> str:
        if not isinstance(tensor, str | TensorDescription):
            raise TypeError(f"a name must be a string or a stored tensor, not {tensor!r}")
        return self._resolve(tensor)._name

    def _change_catalog(
        self, change: Fields, options: Fields, replaced: Iterable[str] = ()
    ) -> None:
        """`replaced` has the names that may hold another tensor afterwards."""
        if unknown := options.keys() - _OPTIONS:
            raise TypeError(f"there is no argument {min(unknown)!r}")
        message = change | pop_request_options(options)
        timeout = self._pop_timeout(message)
        try:
            self._connect().change_catalog(message, timeout)
        finally:
            # A request that failed may still have been applied.
            for name in replaced:
                changes_of(self.address, name).note_replacement()
