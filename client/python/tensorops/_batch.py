"""Several steps as one atomic request."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from ._aio import run_async
from ._arrays import Array, Dtype, dtype_named
from ._attributes import AttributeWriter
from ._base_client import BaseClient, Out
from ._description import TensorDescription
from ._operations import Operations
from ._outs import requiring_free_names
from ._schema import Fields, Operation
from ._steps import Named, Step, pop_request_options, stored_name
from ._values import without_repeats
from .errors import Error, leave_unsettled


class Result(Named):
    """A step's result: an operand for later steps, and an array once its batch has run."""

    def __init__(self, batch: Batch, name: str, dtype: Callable[[], Dtype]) -> None:
        self._batch_key, self._name, self._dtype = batch._key, name, dtype
        self._value: Array | None = None

    @property
    def dtype(self) -> Dtype:
        return self._dtype() if self._value is None else self._value.dtype

    @property
    def value(self) -> Array:
        if self._value is None:
            raise RuntimeError(
                "this result has not come back: run its batch, and if a later step uses the "
                "result, ask for it with batch.keep(result)"
            )
        return self._value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.value, dtype) if copy else np.asarray(self.value, dtype)


class FirstRow:
    """Where a batch's append put its rows: an integer, once the batch has run."""

    def __init__(self) -> None:
        self._value: int | None = None

    @property
    def value(self) -> int:
        if self._value is None:
            raise RuntimeError("the rows have no place yet: run their batch")
        return self._value

    def __index__(self) -> int:
        return self.value


class _StoredResult(Named):
    """A stored tensor as an earlier step of the batch leaves it, which its handle cannot know."""

    def __init__(self, name: str, dtype: Callable[[], Dtype]) -> None:
        self._name, self._dtype = name, dtype

    def __repr__(self) -> str:
        return f"{self._name}, which this batch replaces,"

    @property
    def dtype(self) -> Dtype:
        return self._dtype()


def _copy_of(array: Array) -> Array:
    """An array that was broadcast stays so, and takes no more memory than before."""
    if 0 not in array.strides:
        return array.copy()
    return np.broadcast_to(without_repeats(array).copy(), array.shape)


class Batch(Operations[Result]):
    """Each operation adds a step. They run at `run`, or at the end of a `with` block.

    A step copies its arrays, so a loop may reuse them. Results that no later step uses come back.
    """

    def __init__(self, client: BaseClient, options: Fields) -> None:
        self._client, self._options = client, pop_request_options(options)
        if options:
            raise TypeError(f"batch() has no argument {min(options)!r}")
        self._key = object()
        self._steps: list[Fields] = []
        self._inputs: dict[str, Array] = {}
        self._outs: list[Out] = []
        self._stored_results: dict[str, _StoredResult] = {}
        self._updates: list[Step] = []
        self._attribute_changes: list[Fields] = []
        self._first_rows: list[FirstRow] = []
        self._results: list[Result] = []
        self._used: set[Result] = set()
        self._kept: set[Result] = set()
        self._sent = False
        #: After the run: the version of each stored tensor that it read or wrote, by name.
        self.versions: dict[str, int] = {}

    def keep(self, result: Result) -> Result:
        """Has `result` come back even though a later step uses it."""
        self._resolve(result)
        self._kept.add(result)
        return result

    def attrs(self, tensor: str | TensorDescription) -> AttributeWriter:
        """Takes changes to a stored tensor's attributes, which are applied after all the steps."""
        stored = self._client._resolve(tensor)

        def add(change: Fields) -> None:
            self._check_not_run()
            self._attribute_changes.append(change | {"name": stored._name})

        return AttributeWriter(add)

    def run(self) -> list[Array]:
        """Returns the results that come back, in order. If a step fails, nothing has changed."""
        self._check_not_run()
        self._sent = True
        if not (self._steps or self._attribute_changes):
            return []
        wanted = self._outputs()
        outputs, versions, first_rows = self._client._store(
            self._message(), self._inputs, bool(wanted), self._outs
        )
        for step in self._updates:
            step.note_update()
        self._inputs, self._updates = {}, []
        self.versions = {name[1:]: version for name, version in versions.items()}
        for result, output in zip(wanted, outputs, strict=True):
            result._value = output
        for first_row, row in zip(self._first_rows, first_rows, strict=False):
            first_row._value = row
        return outputs

    async def run_async(self) -> list[Array]:
        return await run_async(self.run)

    def infer(self) -> dict[str, Any]:
        """Checks the steps, and gives their results' types and a bound on memory. Nothing runs."""
        message = self._message()
        timeout = self._client._pop_timeout(message)
        with requiring_free_names(message, self._outs, self._client._exists):
            inferred = self._client._connect().infer(message, self._inputs, timeout)
        for tensor in *inferred["outputs"], *inferred["results"]:
            tensor["dtype"] = tensor["dtype"] and dtype_named(tensor["dtype"])
        return inferred

    def __enter__(self) -> Batch:
        return self

    def __exit__(self, failure: object, *details: object) -> None:
        if failure is None and not self._sent:
            self.run()

    async def __aenter__(self) -> Batch:
        return self

    async def __aexit__(self, failure: object, *details: object) -> None:
        if failure is None and not self._sent:
            await self.run_async()

    def _check_not_run(self) -> None:
        if self._sent:
            raise RuntimeError("this batch has run: make a new one")

    def _outputs(self) -> list[Result]:
        return [r for r in self._results if r in self._kept or r not in self._used]

    def _message(self) -> Fields:
        outputs = [result._name for result in self._outputs()]
        program = {"steps": self._steps, "outputs": outputs, "attributes": self._attribute_changes}
        return self._options | program

    def _resolve(self, operand: Any) -> Named:
        if isinstance(operand, Result) and operand._batch_key is self._key:
            self._used.add(operand)
            return operand
        if isinstance(operand, _StoredResult):
            return operand
        stored = self._client._resolve(operand)
        return self._stored_results.get(stored._name, stored)

    def _as_of_now(self, argument: Any) -> Any:
        """An argument as the step that is being added must see it."""
        return self._resolve(argument) if isinstance(argument, TensorDescription) else argument

    def _call(self, operation: Operation, args: tuple[Any, ...], fields: Fields) -> Any:
        self._check_not_run()
        out, in_place = fields.pop("out", None), fields.pop("in_place", None)
        fields = {name: self._as_of_now(value) for name, value in fields.items()}
        operation.bind(tuple(map(self._as_of_now, args)), fields)
        prefix = f"step{len(self._steps)}."
        inputs: dict[str, Array] = {}
        try:
            step = Step(operation, fields, inputs, self._resolve, in_place, prefix)
        except Error as error:
            leave_unsettled(error, self._options.get("request_id"))
            raise
        outs = [] if out is None else self._client._check_outs(out)
        stored = step.store(outs, in_place)
        fields |= {n: copy.copy(v) for n, v in fields.items() if isinstance(v, list | np.ndarray)}
        self._steps.append(step.message)
        self._inputs |= {name: _copy_of(array) for name, array in inputs.items()}
        dtypes = step.result_dtypes()
        if operation.reports_first_row:
            self._first_rows.append(FirstRow())
        if outs:
            self._outs += outs
            for name, dtype in zip(map(stored_name, outs), dtypes, strict=False):
                self._stored_results[name] = _StoredResult(name, dtype)
        elif stored:
            self._updates.append(step)
            if operation.reports_first_row:
                return self._first_rows[-1]
        if stored:
            return None
        results = [Result(self, f"{prefix}result{i}", dtype) for i, dtype in enumerate(dtypes)]
        step.message["results"] = [result._name for result in results]
        self._results += results
        return step.returned(results)
