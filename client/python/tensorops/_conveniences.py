"""Arguments that Python reads as NumPy and JAX do, where the protocol has no default."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np


def _rank(operand: Any, needed_for: str) -> int:
    if isinstance(operand, list | tuple | int | float | complex):
        return np.ndim(operand)
    if not hasattr(operand, "ndim"):
        raise TypeError(f"give {needed_for}: the rank of {operand!r} is not known here")
    # A stored tensor's last known rank could be out of date, and would give a wrong result.
    return int((operand.refresh() if hasattr(operand, "refresh") else operand).ndim)


def _dimension_numbers(
    indices: str, renamed: Mapping[str, str]
) -> Callable[[dict[str, Any]], None]:
    def complete(fields: dict[str, Any]) -> None:
        numbers = fields.pop("dimension_numbers", {})
        for name, value in (numbers if isinstance(numbers, Mapping) else numbers._asdict()).items():
            field = renamed.get(name, name)
            if fields.setdefault(field, value) is not value:
                raise TypeError(f"{field} is given both by itself and in dimension_numbers")
        dim = fields.get("index_vector_dim")
        if (dim is None or dim < 0) and fields.get(indices) is not None:
            rank = max(_rank(fields[indices], "an index_vector_dim from 0 up"), 1)
            fields["index_vector_dim"] = rank + (-1 if dim is None else dim)

    return complete


def _all_dimensions(fields: dict[str, Any]) -> None:
    if fields.get("dimensions") is None and fields.get("operand") is not None:
        fields["dimensions"] = list(range(_rank(fields["operand"], "dimensions")))


COMPLETIONS: dict[str, Callable[[dict[str, Any]], None]] = {
    "gather": _dimension_numbers("start_indices", {}),
    "scatter": _dimension_numbers(
        "scatter_indices", {"operand_batching_dims": "input_batching_dims"}
    ),
    "reduce": _all_dimensions,
}
