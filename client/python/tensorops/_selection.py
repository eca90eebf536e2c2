"""What a NumPy index selects from a tensor of a given shape."""

import math
import operator
from typing import Any

import numpy as np

from ._arrays import Array
from ._values import as_indices

_INVALID = (
    "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer or boolean "
    "arrays are valid indices"
)


def _parse(item: Any) -> Any:
    """None, Ellipsis, a slice, an int, or an array of bools or (with dimensions) of integers."""
    if item is None or item is ... or type(item) is int or isinstance(item, slice):
        return item
    if hasattr(item, "__index__") and not hasattr(item, "dtype") and not isinstance(item, bool):
        return operator.index(item)
    try:
        array = as_indices(item)
    except (TypeError, OverflowError) as error:
        raise IndexError(f"{_INVALID}; {error}") from None
    if array.dtype.kind not in "biu":
        raise IndexError(_INVALID)
    return array if array.ndim or array.dtype.kind == "b" else int(array)


def _dimensions_used(item: Any) -> int:
    if item is None or item is ...:
        return 0
    return item.ndim if isinstance(item, np.ndarray) and item.dtype.kind == "b" else 1


def _check_index(index: int, dim: int, size: int) -> None:
    if not -size <= index < size:
        raise IndexError(f"index {index} is out of bounds for axis {dim} with size {size}")


class Selection:
    """A strided box, some of whose whole dimensions are then indexed by arrays.

    The arrays broadcast to `batch`. On the wire, the result has the box's other dimensions, with
    `batch` before the `position`th of them. That is `wire_shape`, which differs from NumPy's
    `shape` only by dimensions of size 1.
    """

    def __init__(self, key: Any, tensor_shape: tuple[int, ...]) -> None:
        self.tensor_shape = tensor_shape
        self.offsets, self.sizes = [0] * len(tensor_shape), list(tensor_shape)
        self.strides = [1] * len(tensor_shape)
        self.arrays: dict[int, Array] = {}  # By dimension.

        items = [_parse(item) for item in (key if isinstance(key, tuple) else (key,))]
        self.is_scalar = len(items) == len(tensor_shape) and all(type(i) is int for i in items)
        unindexed = len(tensor_shape) - sum(map(_dimensions_used, items))
        ellipses = sum(item is ... for item in items)
        if ellipses > 1:
            raise IndexError("an index can only have a single ellipsis ('...')")
        if unindexed < 0:
            raise IndexError(
                f"too many indices for array: array is {len(tensor_shape)}-dimensional, "
                f"but {len(tensor_shape) - unindexed} were indexed"
            )
        self._read_items(items if ellipses else [*items, ...], unindexed)
        self._check_arrays()

        others = [size for dim, size in enumerate(self.sizes) if dim not in self.arrays]
        batch = self.batch if self.arrays else ()
        self.wire_shape = (*others[: self.position], *batch, *others[self.position :])
        given = [item for item in items if isinstance(item, np.ndarray)]
        #: The only array in the index, if that is a mask.
        self.mask = given[0] if len(given) == 1 and given[0].dtype.kind == "b" else None

    @property
    def is_empty(self) -> bool:
        return 0 in self.shape

    @property
    def is_whole_box(self) -> bool:
        return tuple(self.sizes) == self.tensor_shape and all(s == 1 for s in self.strides)

    @property
    def batch_stays_in_place(self) -> bool:
        """Whether the batch lies where the first indexed dimension did."""
        return math.prod(self.sizes[self.position : min(self.arrays)]) == 1

    def _read_items(self, items: list[Any], unindexed: int) -> None:
        kept: list[int] = []  # The result's sizes, without the batch.
        shapes: list[tuple[int, ...]] = []
        advanced: list[tuple[int, int, int]] = []  # Place in items, in kept, and in the tensor.
        dim = 0
        for place, item in enumerate(items):
            if item is None:
                kept.append(1)
            elif item is ...:
                kept += self.sizes[dim : dim + unindexed]
                dim += unindexed
            elif isinstance(item, slice):
                kept.append(self._narrow(dim, range(*item.indices(self.sizes[dim]))))
            else:
                advanced.append((place, len(kept), dim))
                shapes.append(self._index(dim, item))
            dim += _dimensions_used(item)
        try:
            self.batch = np.broadcast_shapes(*shapes) if any(shapes) else ()
        except ValueError:
            raise IndexError(
                "shape mismatch: indexing arrays could not be broadcast together with shapes "
                + " ".join(str(shape) for shape in shapes if shape)
            ) from None
        # NumPy leaves the batch where its indices are if they are adjacent, and else puts it first.
        adjacent = advanced and advanced[-1][0] - advanced[0][0] == len(advanced) - 1
        _, at, self.position = advanced[0] if adjacent else (0, 0, 0)
        self.shape = (*kept[:at], *self.batch, *kept[at:])

    def _narrow(self, dim: int, positions: range) -> int:
        count = len(positions)
        self.offsets[dim], self.sizes[dim] = positions.start if count else 0, count
        self.strides[dim] = positions.step if count > 1 else 1
        return count

    def _index(self, dim: int, item: int | Array) -> tuple[int, ...]:
        """Returns the shape that the item adds to the batch."""
        if isinstance(item, int):
            _check_index(item, dim, size := self.sizes[dim])
            self._narrow(dim, range(item % size, item % size + 1))
            return ()
        if item.dtype.kind != "b":
            self.arrays[dim] = item
            return item.shape
        for axis, size in enumerate(item.shape, dim):
            if size not in (self.sizes[axis], 0):
                raise IndexError(
                    f"boolean index did not match indexed array along axis {axis}; size of axis is "
                    f"{self.sizes[axis]} but size of corresponding boolean axis is {size}"
                )
        if item.ndim:
            self.arrays.update(enumerate(item.nonzero(), dim))
        return (int(np.count_nonzero(item)),)

    def _check_arrays(self) -> None:
        for dim, array in self.arrays.items():
            if 0 not in self.batch:
                _check_index(int(array.max()), dim, self.sizes[dim])
                _check_index(int(array.min()), dim, self.sizes[dim])
            self.arrays[dim] = np.broadcast_to(array, self.batch)
