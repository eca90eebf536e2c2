"""The steps that read or write a selection, and move no other element."""

import math
from typing import Any

import numpy as np

from ._arrays import Array
from ._schema import Fields
from ._selection import Selection
from ._values import without_repeats

StepsAndInputs = tuple[list[Fields], dict[str, Array]]


def _subview_fields(selection: Selection) -> Fields:
    return {"offsets": selection.offsets, "sizes": selection.sizes, "strides": selection.strides}


def _index_vectors(coordinates: list[Any], shape: tuple[int, ...], largest: int) -> Array:
    vectors = np.empty((*shape, len(coordinates)), np.int32 if largest < 2**31 else np.int64)
    for i, coordinate in enumerate(coordinates):
        vectors[..., i] = coordinate
    return vectors


def shape_guard(name: str, shape: tuple[int, ...]) -> list[Fields]:
    """Steps that fail the request unless the tensor still has `shape`.

    The subview fails if a dimension has shrunk, and the reshape if the element count has changed.
    """
    return [
        {"subview": {"operand": name, "offsets": [0] * len(shape), "sizes": shape}, "results": "a"},
        {"reshape": {"operand": name, "shape": shape}, "results": "b"},
    ]


def read_steps(name: str, selection: Selection) -> StepsAndInputs:
    steps: list[Fields] = [
        {"subview": {"operand": name, **_subview_fields(selection)}, "results": "box"}
    ]
    dims = sorted(selection.arrays)
    if not dims:
        return steps, {}
    mask, batch, at = selection.mask, selection.batch, selection.position
    if selection.batch_stays_in_place:
        # A mask is sent as it is, unless its positions take fewer bytes.
        if mask is not None and mask.size <= 4 * len(dims) * math.prod(batch):
            keep = {"operand": "box", "mask": "mask", "axis": dims[0]}
            return [*steps, {"filter_by_mask": keep}], {"mask": mask}
        if len(dims) == 1:
            take = {"operand": "box", "indices": "ids", "axis": dims[0], "wrap_negative": True}
            return [*steps, {"take": take}], {"ids": selection.arrays[dims[0]]}
    gather = {
        "operand": "box",
        "start_indices": "ids",
        "offset_dims": [*range(at), *range(at + len(batch), len(selection.wire_shape))],
        "collapsed_slice_dims": dims,
        "start_index_map": dims,
        "index_vector_dim": len(batch),
        "slice_sizes": [1 if dim in dims else size for dim, size in enumerate(selection.sizes)],
        "wrap_negative": True,
    }
    ids = _index_vectors(
        [selection.arrays[dim] for dim in dims], batch, max(selection.tensor_shape)
    )
    return [*steps, {"gather": gather}], {"ids": ids}


def broadcast_value(value: Array, selection: Selection) -> Array:
    """A view of `value` in NumPy's shape for the selection."""
    extra = value.ndim - len(selection.shape)
    if extra > 0 and math.prod(value.shape[:extra]) == 1:
        value = value.reshape(value.shape[extra:])
    try:
        return np.broadcast_to(value, selection.shape)
    except ValueError:
        raise ValueError(
            f"could not broadcast input array from shape {value.shape} into shape {selection.shape}"
        ) from None


def write_steps(name: str, selection: Selection, value: Array, rule: Fields) -> StepsAndInputs:
    """`value` comes from broadcast_value, and `rule` says how it combines."""
    value = value.reshape(selection.wire_shape)
    unrepeated = without_repeats(value)
    dims = sorted(selection.arrays)
    if not dims:
        update = {"operand": name, "update": "new", **_subview_fields(selection), **rule}
        return [{"update_subview": update, "results": name}], {"new": unrepeated}
    if len(dims) == 1 and selection.is_whole_box and selection.batch_stays_in_place:
        axis, batch, sizes = dims[0], selection.batch, selection.sizes
        # Dimensions between the batch's position and `axis` have size 1, so the batch can move.
        at = selection.position
        kept = unrepeated.shape
        shape = (
            *kept[:at],
            *sizes[at:axis],
            *kept[at : at + len(batch)],
            *kept[axis + len(batch) :],
        )
        put = {"operand": name, "indices": "ids", "updates": "new", "axis": axis, **rule}
        inputs = {"ids": selection.arrays[axis], "new": unrepeated.reshape(shape)}
        return [{"put": put | {"wrap_negative": True}, "results": name}], inputs

    scatter, ids = _scatter(selection)
    scatter |= {"inputs": name, "scatter_indices": "ids", "updates": "new", **rule}
    step = {"scatter": scatter, "results": name}
    if unrepeated.size > 1:
        return [step], {"ids": ids, "new": value}
    repeat = {"fill": {"value": "one", "shape": value.shape}, "results": "new"}
    return [repeat, step], {"ids": ids, "one": unrepeated.reshape(())}


def _scatter(selection: Selection) -> tuple[Fields, Array]:
    """A scatter's windows have no strides, so each strided dimension becomes one more index."""
    batch, at = selection.batch, selection.position
    others = [dim for dim in range(len(selection.sizes)) if dim not in selection.arrays]
    # The tensor's dimension that each of the updates' runs along; None in the batch.
    along: list[int | None] = [*others[:at], *[None] * len(batch), *others[at:]]
    indexed = [i for i, dim in enumerate(along) if dim is None or selection.strides[dim] != 1]
    shape = tuple(selection.wire_shape[i] for i in indexed)

    def spread(array: Array, runs_along: int | None) -> Array:
        sizes = [n if along[i] == runs_along else 1 for i, n in zip(indexed, shape, strict=True)]
        return array.reshape(sizes)

    coordinates: dict[int, Any] = {dim: spread(ids, None) for dim, ids in selection.arrays.items()}
    for dim in others:
        if selection.strides[dim] != 1:
            steps = np.arange(selection.sizes[dim]) * selection.strides[dim]
            coordinates[dim] = spread(selection.offsets[dim] + steps, dim)
    inserted = sorted(coordinates)
    coordinates |= {
        d: selection.offsets[d] for d in others if selection.offsets[d] and d not in inserted
    }
    scatter = {
        "update_window_dims": [i for i in range(len(along)) if i not in indexed],
        "inserted_window_dims": inserted,
        "scatter_dims_to_operand_dims": list(coordinates),
        "index_vector_dim": len(shape),
        "wrap_negative": True,
    }
    return scatter, _index_vectors(list(coordinates.values()), shape, max(selection.tensor_shape))
