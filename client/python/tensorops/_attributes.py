"""A stored tensor's attributes: JSON values under string keys."""

import json
from collections.abc import Callable, ItemsView, Iterator, Mapping, MutableMapping, ValuesView
from typing import Any

import numpy as np

from ._access import TensorAccess
from ._aio import run_async
from ._schema import Fields

_REQUEST_OPTIONS = ("if_version", "if_versions", "request_id", "timeout")


def _as_plain(value: Any) -> Any:
    """The same value in the json module's own types."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {_checked_key(key): _as_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_plain(item) for item in value]
    return value


def _checked_key(key: Any) -> str:
    # The json module would turn the key 1 into "1", which then does not find its value.
    if not isinstance(key, str):
        raise TypeError(f"a key in attributes must be a string, not {key!r}")
    return key


def _encode(values: Mapping[str, Any]) -> dict[str, str]:
    texts = {}
    for key, value in _as_plain(values).items():
        try:
            texts[key] = json.dumps(
                value, allow_nan=False, ensure_ascii=False, separators=(",", ":")
            )
        except (TypeError, ValueError) as error:
            raise type(error)(f"the attribute {key!r} is not JSON: {error}") from None
    return texts


class AttributeWriter:
    """Changes a tensor's attributes. Each call is one atomic change."""

    def __init__(self, apply: Callable[[Fields], None]) -> None:
        self._apply = apply

    def __setitem__(self, key: str, value: Any) -> None:
        self.update({key: value})

    def __delitem__(self, key: str) -> None:
        self._apply({"remove": [_checked_key(key)]})

    def update(self, other: Any = (), /, **values: Any) -> None:
        if option := next((name for name in _REQUEST_OPTIONS if name in values), None):
            raise TypeError(
                f"update() takes no {option}: give it to client.batch(), and use batch.attrs(). "
                "To set an attribute of that name, pass a dict"
            )
        if changed := _as_dict(other) | values:
            self._apply({"set": _encode(changed)})

    def put(self, values: Mapping[str, Any]) -> None:
        """Replaces them all."""
        self._apply({"clear": True, "set": _encode(_as_dict(values))})

    def clear(self) -> None:
        self.put({})


class Attributes(AttributeWriter, MutableMapping[str, Any]):
    """Every use asks the server. A value is a copy, so assign it again after changing it."""

    def __init__(self, tensor: TensorAccess) -> None:
        super().__init__(tensor._change_attributes)
        self._tensor = tensor

    def asdict(self) -> dict[str, Any]:
        """All of them, as of one version."""
        return {key: json.loads(text) for key, text in sorted(self._texts().items())}

    def __getitem__(self, key: str) -> Any:
        return json.loads(self._texts()[key])

    # Mapping's own forms of these would take a missing tensor, also a KeyError, for a missing key.
    def __contains__(self, key: object) -> bool:
        return key in self._texts()

    def get(self, key: str, default: Any = None) -> Any:
        text = self._texts().get(key)
        return default if text is None else json.loads(text)

    def pop(self, key: str, *default: Any) -> Any:
        text = self._texts().get(key)
        if text is None and not default:
            raise KeyError(key)
        if text is None:
            return default[0]
        super().__delitem__(key)
        return json.loads(text)

    def __delitem__(self, key: str) -> None:
        if key not in self:
            raise KeyError(key)
        super().__delitem__(key)

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._texts()))

    def __len__(self) -> int:
        return len(self._texts())

    def items(self) -> ItemsView[str, Any]:
        return self.asdict().items()

    def values(self) -> ValuesView[Any]:
        return self.asdict().values()

    def __repr__(self) -> str:
        return f"<tensorops.Attributes of {self._tensor._name}: {self.asdict()}>"

    def _texts(self) -> dict[str, str]:
        texts: dict[str, str] = self._tensor._client._describe(self._tensor._name)["attributes"]
        return texts


def _as_dict(values: Any) -> dict[str, Any]:
    return values.asdict() if isinstance(values, Attributes) else dict(values)


class AsyncAttributes:
    """A tensor's attributes through coroutines: `await table.aio.attrs.update(step=7)`."""

    def __init__(self, tensor: TensorAccess) -> None:
        self._attributes = Attributes(tensor)

    async def __getitem__(self, key: str) -> Any:
        return await run_async(self._attributes.__getitem__, key)

    async def asdict(self) -> dict[str, Any]:
        return await run_async(self._attributes.asdict)

    async def update(self, other: Any = (), /, **values: Any) -> None:
        await run_async(self._attributes.update, other, **values)

    async def put(self, values: Mapping[str, Any]) -> None:
        await run_async(self._attributes.put, values)

    async def pop(self, key: str, *default: Any) -> Any:
        return await run_async(self._attributes.pop, key, *default)

    async def clear(self) -> None:
        await run_async(self._attributes.clear)
