"""One call of an operation, as a step of a request."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ._arrays import Array, Dtype, as_dtype, dtype_name, dtype_named
from ._casts import cast_operand
from ._computation import COMBINER_OF_UFUNC, listed, map_result_dtype, trace_computation, trace_map
from ._promotion import is_python_number
from ._schema import Fields, Operation
from ._values import as_array, as_indices

# What a call may say about its request, rather than about its step.
REQUEST_OPTIONS = frozenset({"ephemeral", "if_versions", "overwrite", "request_id", "timeout"})


class Named:
    """An operand that a request refers to by name: a stored tensor, or an earlier result."""

    _name: str

    @property
    def dtype(self) -> Dtype:
        raise NotImplementedError

    def _note_write(self) -> None:
        """Called after a request that updates this operand in place."""


Operand = Array | Named
# Turns a string or a Named into an operand, or raises if this request may not use it.
Resolver = Callable[[Any], Named]


def stored_name(tensor: str | Named) -> str:
    name = tensor._name if isinstance(tensor, Named) else tensor
    return name if name.startswith("@") else "@" + name


def pop_request_options(fields: Fields) -> Fields:
    """Moves the REQUEST_OPTIONS out of `fields`."""
    options = {name: fields.pop(name) for name in REQUEST_OPTIONS.intersection(fields)}
    if versions := options.get("if_versions"):
        options["if_versions"] = {stored_name(name): number for name, number in versions.items()}
    return options


def _is_tensor(value: Any) -> bool:
    return isinstance(value, Named | str) or getattr(value, "ndim", 0) > 0


def _is_several(value: Any) -> bool:
    """In a field that takes several tensors, a list of plain numbers or lists is just one."""
    return isinstance(value, tuple | list) and all(map(_is_tensor, value))


def _with_constants(function: Callable[..., Any], operands: Sequence[Any]) -> Callable[..., Any]:
    """A function of the operands that are not Python numbers, which keep their places."""

    def call(*symbols: Any) -> Any:
        rest = iter(symbols)
        return function(*(x if is_python_number(x) else next(rest) for x in operands))

    return call


class Step:
    """Puts the call's arrays into `inputs`, and their names into `fields`."""

    __slots__ = ("fields", "given_targets", "message", "operation", "several", "targets")

    def __init__(
        self,
        operation: Operation,
        fields: Fields,
        inputs: dict[str, Array],
        resolve: Resolver,
        in_place: bool | None,
        prefix: str = "",
    ) -> None:
        if not operation.known.issuperset(fields):
            unknown = min(fields.keys() - operation.known)
            raise TypeError(f"{operation.name}() has no argument {unknown!r}")
        self.operation, self.fields = operation, fields
        self.message: Fields = {operation.name: fields}
        self.several = False
        # The tensors that the operation works on, whose dtypes its other values take.
        self.targets: list[Operand] = []
        self.given_targets: list[Any] = []  # As the caller gave them.
        if operation.is_elementwise:
            self._add_elementwise(inputs, resolve, bool(in_place), prefix)
            return
        if (dtype := fields.get(operation.dtype_field)) is not None:
            fields[operation.dtype_field] = dtype_name(dtype)
            if not operation.has_operand:
                self.targets.append(np.empty(0, as_dtype(dtype)))
        for name, is_values, repeated in operation.operands:
            value = fields.get(name)
            if value is None:
                continue
            if not repeated:
                fields[name] = self._add(value, prefix + name, 0, is_values, inputs, resolve)
                if operation.maps_operand and name == operation.names[0]:
                    self._map_operand()
                continue
            if not self.targets:
                self.several = _is_several(value)
            values = value if self.several or _is_several(value) else [value]
            fields[name] = [
                self._add(item, f"{prefix}{name}{i}", i, is_values, inputs, resolve)
                for i, item in enumerate(values)
            ]
        if callable(fields.get(operation.combiner_field)):
            self._trace_combiner()

    def _add_elementwise(
        self, inputs: dict[str, Array], resolve: Resolver, in_place: bool, prefix: str
    ) -> None:
        """Each operand keeps its own dtype, and the computation may be a function of them all."""
        field, computation_field = self.operation.names[0], self.operation.computation_field
        given, function = self.fields.get(field), self.fields.get(computation_field)
        if given is None or not (callable(function) or isinstance(function, Mapping)):
            raise TypeError(f"{self.operation.name}() needs {field}, and a function or a dict")
        is_list = isinstance(given, tuple | list) and any(map(_is_tensor, given))
        operands = given if is_list else [given]
        if is_list and callable(function):
            # A Python number has no dtype of its own, so it becomes a constant of the function.
            function = _with_constants(function, operands)
            operands = [operand for operand in operands if not is_python_number(operand)]
        self.fields[field] = [
            self._add(operand, f"{prefix}{field}{i}", i, True, inputs, resolve)
            for i, operand in enumerate(operands)
        ]
        if callable(function):
            traced = trace_map(function, self._target_dtypes(), in_place)
            self.fields[computation_field], self.several = traced

    def _add(
        self,
        value: Any,
        name: str,
        position: int,
        is_values: bool,
        inputs: dict[str, Array],
        resolve: Resolver,
    ) -> str:
        is_target = is_values and position == len(self.targets)
        if is_target:
            self.given_targets.append(value)
        if type(value) is not np.ndarray:
            if isinstance(value, Named | str):
                named = resolve(value)
                if is_target:
                    self.targets.append(named)
                return named._name
            if not is_values:
                value = as_indices(value)
            elif is_target:
                value = as_array(value)
        if is_target:
            self.targets.append(value)
        elif is_values:
            value = cast_operand(value, self.targets[position].dtype, name)
        inputs[name] = value
        return name

    def _map_operand(self) -> None:
        """With a computation, the other values and the result have the dtype that it gives."""
        field = self.operation.computation_field
        if (function := self.fields.get(field)) is None:
            return
        if callable(function):
            self.fields[field], _ = trace_map(function, self._target_dtypes(), in_place=False)
        elif not isinstance(function, Mapping):
            raise TypeError(f"{field} must be a function or a dict")
        if len(names := self._computed_names()) != 1:
            raise ValueError(f"the {field} has {len(names)} results, but must have 1")
        self.targets = [np.empty(0, self._computed_dtype(names[0]))]

    def _trace_combiner(self) -> None:
        function = self.fields.pop(self.operation.combiner_field)
        if function in COMBINER_OF_UFUNC:
            self.fields[self.operation.combiner_field] = COMBINER_OF_UFUNC[function]
        elif self.operation.computation_field and not self.operation.maps_operand:
            dtypes = self._target_dtypes()
            self.fields[self.operation.computation_field] = trace_computation(function, dtypes)
        else:
            raise TypeError(f"{self.operation.name}() takes only a built-in combiner")

    def _target_dtypes(self) -> list[Dtype]:
        return [as_dtype(target.dtype) for target in self.targets]

    def _computed_names(self) -> list[str]:
        """What an elementwise operation's computation calls its results."""
        return listed(self.fields[self.operation.computation_field].get("results", []))

    def target_names(self) -> list[str]:
        """The operands that the results replace, if the step runs in place."""
        names = listed(self.fields.get(self.operation.names[0], []))
        if not self.operation.is_elementwise:
            return names
        count = len(self._computed_names())
        if count > len(names):
            raise TypeError(f"in_place needs an operand to replace for each of {count} results")
        return names[:count]

    def store(self, outs: Sequence[str | Named], in_place: bool | None) -> bool:
        """Names the stored tensors that take the results, if any do.

        By default, an update of stored tensors runs in place.
        """
        if outs:
            if in_place:
                raise TypeError("give either `out` or `in_place`")
            self.message["results"] = [stored_name(tensor) for tensor in outs]
            return True
        if in_place is False and self.operation.updates:
            # The server refuses to guess whether an update of a stored tensor is meant in place.
            self.message["results"] = [f"copy{i}" for i in range(len(self.target_names()))]
        if in_place is False or not (in_place or self.operation.updates):
            return False
        stored = [name.startswith("@") for name in self.target_names()]
        if self.operation.can_run_in_place and stored and all(stored):
            self.message["results"] = self.target_names()
            return True
        if in_place or any(stored):
            raise TypeError("in_place needs an operation that updates, and only stored tensors")
        return False

    def note_update(self) -> None:
        """Tells the targets that the step has been sent, to run in place."""
        for target in self.targets:
            if isinstance(target, Named):
                target._note_write()

    def result_dtypes(self) -> list[Callable[[], Dtype]]:
        """A getter for each result's dtype, since finding a stored tensor's may take a call."""
        if self.operation.is_elementwise:
            return [functools.partial(self._computed_dtype, n) for n in self._computed_names()]
        if (dtype := self.fields.get(self.operation.dtype_field)) is not None:
            return [lambda: dtype_named(dtype)]
        dtypes = [_dtype_getter(target) for target in self.targets or [np.empty(0)]]
        roles = self.operation.results
        return [_index_dtype if role == "indices" else dtypes[0] for role in roles] or dtypes

    def _computed_dtype(self, name: str) -> Dtype:
        computation = self.fields[self.operation.computation_field]
        return map_result_dtype(computation, name, self._target_dtypes())

    def returned(self, results: Sequence[Any]) -> Any:
        """What the call returns: a tuple if it has several results, or was written as if it had."""
        return tuple(results) if self.several or len(results) != 1 else results[0]


def _index_dtype() -> Dtype:
    return as_dtype("i64")


def _dtype_getter(operand: Operand) -> Callable[[], Dtype]:
    return lambda: as_dtype(operand.dtype)
