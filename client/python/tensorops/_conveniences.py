"""Arguments that Python reads as NumPy and JAX do, where the protocol has no default."""

from collections.abc import Container, Mapping
from typing import Any

import numpy as np


def rank_of(operand: Any, needed_for: str) -> int:
    if isinstance(operand, list | tuple | int | float | complex):
        return np.ndim(operand)
    if not hasattr(operand, "ndim"):
        raise TypeError(f"give {needed_for}: the rank of {operand!r} is not known here")
    # A stored tensor's last known rank could be out of date, and would give a wrong result.
    return int((operand.refresh() if hasattr(operand, "refresh") else operand).ndim)


def add_dimension_numbers(known: Container[str], fields: dict[str, Any]) -> None:
    """Spreads JAX's named tuple, or a mapping, over the fields that are `known`."""
    numbers = fields.pop("dimension_numbers")
    for name, value in (numbers if isinstance(numbers, Mapping) else numbers._asdict()).items():
        # JAX calls a scatter's target its operand, where StableHLO calls it the input.
        renamed = name.replace("operand", "input", 1)
        field = renamed if renamed in known else name
        if fields.setdefault(field, value) is not value:
            raise TypeError(f"{field} is given both by itself and in dimension_numbers")
