"""Every route by which values or indices enter keeps them exactly, or refuses."""

import collections
import math
import types
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensorops

BIG = 2**63 + 1


def assigned(client, name, values, dtype):
    tensor = client.create(name, shape=2, dtype=dtype, ephemeral=True, overwrite=True)
    tensor[:] = values
    return tensor[:]


def added(client, name, values, dtype):
    tensor = client.create(name, shape=2, dtype=dtype, ephemeral=True, overwrite=True)
    tensor += values
    return tensor[:]


def batched(client, name, values, dtype):
    batch = client.batch()
    batch.put(np.zeros(2, dtype), [0, 1], values)
    return batch.run()[0]


def created(client, name, values, dtype):
    return client.create(name, values, dtype=dtype, ephemeral=True, overwrite=True)[:]


def called(client, name, values, dtype):
    return client.put(np.zeros(2, dtype), [0, 1], values)


def run_locally(client, name, values, dtype):
    return called(tensorops.local, name, values, dtype)


def converted(client, name, values, dtype):
    source = client.create(name + "/source", values, ephemeral=True, overwrite=True)
    return created(client, name, source, dtype)


ROUTES = [assigned, added, batched, created, called, run_locally, converted]


class WithNull:
    """As pandas and Arrow do, it turns its integers into floats to make room for a NaN."""

    def __array__(self, dtype=None, copy=None):
        return np.array([1, np.nan])


class ArrowArray(WithNull):
    null_count = 1


class PandasArray(WithNull):
    dtype = types.SimpleNamespace(kind="i", na_value=object())

    def isna(self):
        return np.array([False, True])


class Table:
    columns = (np.array([2**53 + 1]), np.array([BIG], "u8"))

    def __array__(self, dtype=None, copy=None):
        return np.stack(self.columns, axis=1)


MISSING = [
    np.ma.array([1, 0], mask=[0, 1]),
    [1, np.ma.masked],
    (np.ma.array(1), np.ma.array(0, mask=True)),
    ArrowArray(),
    PandasArray(),
]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("values", MISSING)
def test_missing_values_are_refused(client, name, route, values):
    with pytest.raises(ValueError, match="masked or missing"):
        route(client, name, values, "f8")


@pytest.mark.parametrize("indices", MISSING)
def test_missing_indices_are_refused(client, name, indices):
    tensor = client.create(name, [5, 6], ephemeral=True)
    for use in tensor.take, lambda ids: tensor[ids,], lambda ids: tensor.write([ids], 0):
        with pytest.raises(ValueError, match="masked or missing"):
            use(indices)
    assert tensor[:].tolist() == [5, 6]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    "values",
    [
        [BIG, 1],
        collections.deque([BIG, 1]),
        [np.uint64(BIG), np.int8(1)],
        [np.array(BIG, "u8"), np.array(1)],
        np.ma.array(np.array([BIG, 1], "u8"), mask=False),
    ],
)
def test_large_integers_are_kept(client, name, route, values):
    assert route(client, name, values, "u8").tolist() == [BIG, 1]


def test_an_inferred_dtype_holds_every_number(client, name):
    for values in [[BIG], [1]], [np.array([BIG], "u8"), np.array([1])]:
        assert client.copy(values).tolist() == [[BIG], [1]]
    assert client.copy(range(BIG - 2, BIG + 1)).tolist() == [BIG - 2, BIG - 1, BIG]
    assert client.copy(Table()).tolist() == [[2**53 + 1, BIG]]
    assert client.copy([2**60, 0.5, math.inf]).tolist() == [2**60, 0.5, math.inf]
    for values in [BIG, -1], [2**64]:
        with pytest.raises(OverflowError, match="no integer dtype"):
            client.create(name, values)
    with pytest.raises(ValueError, match="give a dtype"):
        client.create(name, [2**53 + 1, 0.5])
    assert name not in client


def test_a_dtype_that_is_given_decides_what_is_exact(client, name):
    assert created(client, name, [2**53 + 1, 2.0], "i8").tolist() == [2**53 + 1, 2]
    assert created(client, name, [2**70, Fraction(1, 3)], "f8").tolist() == [2.0**70, 1 / 3]
    assert assigned(client, name, [1, 0j], "?").tolist() == [True, False]
    assert client.create(name + "f", shape=1, dtype="u8", value=BIG)[0] == BIG


def test_a_large_index_is_reported_as_it_was_given(client, name):
    tensor = client.create(name, [5, 6], ephemeral=True)
    for use in tensor.take, tensor.read:
        with pytest.raises(IndexError, match=str(BIG)):
            use([BIG, 1])
    with pytest.raises(IndexError, match=str(2**64)):
        tensor[[2**64]]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("values", "dtype", "error"),
    [
        ([1.5, 1], "i4", TypeError),
        ([math.nan, 1], "i8", TypeError),
        ([1j, 1], "f8", TypeError),
        ([None, 1], "f8", TypeError),
        (["1", "2"], "f8", TypeError),
        (np.array([256, 1]), "u1", OverflowError),
        (np.array([-1, 1]), "u8", OverflowError),
        (np.array([BIG, 1], "u8"), "i8", OverflowError),
        ([70000, 1], "f2", OverflowError),
        ([1e300, math.nan], "f4", OverflowError),
        ([-3.5e38, 1], "f4", OverflowError),
        ([2, 1], "?", (TypeError, OverflowError)),
        ([2.0**63, 1], "i8", (TypeError, OverflowError)),
        ([math.inf, 1], "i8", (TypeError, OverflowError)),
    ],
)
def test_a_cast_that_would_change_a_value_is_refused(client, name, route, values, dtype, error):
    with pytest.raises(error):
        route(client, name, values, dtype)


@pytest.mark.parametrize("route", ROUTES)
def test_floats_are_rounded(client, name, route):
    assert route(client, name, [0.1, -math.inf], "f2").tolist() == [np.float16(0.1), -math.inf]


EDGES = [
    sign * 2**bits + by for sign in (1, -1) for bits in (0, 7, 8, 53, 63, 64) for by in (-1, 0, 1)
]
NUMBERS = st.sampled_from(EDGES) | st.sampled_from([*map(float, EDGES), 0.5, True])


@given(
    st.lists(NUMBERS, min_size=2, max_size=2),
    st.sampled_from(["i1", "u1", "i8", "u8"]),
    st.sampled_from([created, assigned]),
)
def test_integers_are_stored_if_and_only_if_they_fit(client, values, dtype, route):
    limits = np.iinfo(dtype)
    if all(value == int(value) and limits.min <= value <= limits.max for value in values):
        assert route(client, "exact", values, dtype).tolist() == values
    else:
        with pytest.raises((TypeError, OverflowError)):
            route(client, "exact", values, dtype)
