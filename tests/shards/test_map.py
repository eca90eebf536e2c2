"""`map`, and so Python's in-place operators, on sharded tensors."""

import numpy as np
import pytest

import tensorops

SHAPES = [(), (1,), (2, 3), (10, 3), (0, 3), (4, 0)]


def values_of(shape):
    return np.random.default_rng(0).normal(size=shape).astype("f4")


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_in_place_operators_give_numpys_answers(client, name, shape):
    array = values_of(shape)
    table, other = client.create(name, array), client.create(name + "/other", array + 1)
    wide = np.random.default_rng(1).normal(size=shape)
    for each, stored in (table, other), (array, array + 1):
        each *= np.float32(0.99)
        each += wide
        each -= wide[:1] if shape else 1
        each *= each
        each += stored
        np.subtract(np.float32(1), each, out=each)
        each %= np.float32(3)
        np.clip(each, 0.25, 2.5, out=each)
        each[each < 1] = -1
    np.testing.assert_array_equal(np.asarray(table), array, strict=True)


def test_numpys_sum_and_mean_of_integers_are_wide(client, name):
    table = client.create(name, np.full((10, 3), 200, "u1"))
    assert (np.sum(table), np.mean(table)) == (6000, 200)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_a_map_reads_each_shards_rows(client, name, shape):
    array, limits = values_of(shape), np.random.default_rng(1).normal(size=shape[-1:])
    found = client.map([limits, client.create(name, array)], np.less)
    np.testing.assert_array_equal(found, limits < array, strict=True)


def test_a_map_reads_through_views(client, name):
    array, column = values_of((10, 3)), np.arange(5.0)[:, None]
    table = client.create(name, array)
    with client.batch() as batch:
        rows = batch.map([batch.subview(table, [9, 0], [5, 3], [-2, 1]), column], np.add)
        row = batch.map(batch.subview(table, [5, 0], [1, 3], drop_dims=0), np.negative)
    assert np.array_equal(rows.value, array[::-2] + column)
    assert np.array_equal(row.value, -array[5])


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda c, a, b: c.map([a, b], np.add), "only one may be sharded"),
        (lambda c, a, b: c.map(a, lambda x: (x, -x)), "it has 2 results"),
        (lambda c, a, b: c.map([a, np.ones((2, 1, 1))], np.add), "that of the sharded operand"),
        (lambda c, a, b: c.map(a, abs, out=b), "stores what it reads"),
        (lambda c, a, b: c.map(a, np.isnan, out=a, overwrite=True), "only in place"),
    ],
)
def test_other_maps_are_refused_with_the_reason(client, name, call, reason):
    array = values_of((10, 3))
    tables = [client.create(name + suffix, array) for suffix in "ab"]
    with pytest.raises(tensorops.InvalidArgumentError, match=rf"\(map\).*{reason}"):
        call(client, *tables)
    assert all(np.array_equal(table, array) for table in tables)
