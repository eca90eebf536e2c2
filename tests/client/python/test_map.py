"""`map` with a traced function gives what NumPy gives for that function on arrays."""

import numpy as np
import pytest

import tensorops

GRID = np.arange(6, dtype="f4").reshape(2, 3) / 7
ROW = np.array([3, 0, -2], "i2")
LESS = {
    "instructions": [
        {"name": "sum", "op": "add", "operands": ["x0", "x1"]},
        {"name": "less", "op": "OPCODE_LESS", "operands": ["x0", "x1"]},
        {"name": "whole", "op": "convert", "operands": "sum", "dtype": "i16"},
    ],
    "results": ["sum", "less", "whole"],
}


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.fixture(params=["server", "local"])
def where(request, client):
    return client if request.param == "server" else tensorops.local


def test_operands_broadcast_and_keep_their_dtypes(where):
    def function(x, y, z):
        return np.where(y > 0, x * y, z)

    operands = [GRID, ROW, np.array([[0.1], [0.2]])]
    assert_same(where.map(operands, function), function(*operands))


def test_a_python_number_adapts_to_the_operand_beside_it(where):
    assert_same(where.map([0.1, GRID], lambda rate, x: rate * x), np.float32(0.1) * GRID)
    assert_same(where.map([GRID, np.float64(0.1)], np.multiply), GRID.astype("f8") * 0.1)


def test_a_list_of_numbers_is_one_operand(where):
    assert where.map([[1, 2], [3, 4]], np.negative).tolist() == [[-1, -2], [-3, -4]]


def test_a_function_that_returns_a_tuple_gives_a_tuple(where):
    positive, doubled, constant = where.map(ROW, lambda x: (x > 0, x + x, 0.5))
    assert_same(positive, ROW > 0)
    assert_same(doubled, ROW + ROW)
    assert_same(constant, np.full(3, 0.5))
    assert type(where.map(ROW, lambda x: (x,))) is tuple


def test_a_batch_knows_the_dtype_of_each_result(client):
    with client.batch() as batch:
        results = batch.map([GRID, GRID[0]], LESS)
        assert [result.dtype for result in results] == ["f4", "?", "i2"]
        chosen = batch.map(results[:2], lambda total, less: np.where(less, 0, total * 2))
    assert_same(chosen.value, (GRID + GRID[0]) * 2)


def test_in_place_the_results_replace_the_first_operands(client, name):
    weights, speeds = client.create(name, GRID), client.create(name + "v", np.ones_like(GRID))
    gradient = np.array([0.1, 0.2, 0.3])

    def step(weight, speed, gradient):
        speed = speed / 2 + gradient
        return weight - speed, speed

    assert client.map([weights, speeds, gradient], step, in_place=True) is None
    for tensor, expected in zip((weights, speeds), step(GRID, 1, gradient), strict=True):
        assert_same(tensor[...], np.broadcast_to(expected, (2, 3)).astype("f4"))


def test_a_stored_tensor_changes_only_when_asked(client, name):
    tensor = client.create(name, ROW)
    assert_same(tensor.map(abs), abs(ROW))
    tensor.map(np.negative, out=name + "/negated")
    assert_same(tensor[...], ROW)
    with client.batch() as batch:
        batch.map([tensor, client[name + "/negated"]], np.multiply, in_place=True)
    assert_same(tensor[...], -ROW * ROW)


@pytest.mark.parametrize("key", [np.s_[:], np.s_[::2]], ids=str)
def test_a_local_array_is_changed_in_place_from_a_view_of_itself(key):
    array, expected = np.arange(5000), np.arange(5000)
    tensorops.local.map([array[key], array[key][::-1]], np.subtract, in_place=True)
    expected[key] = expected[key] - expected[key][::-1]
    assert_same(array, expected)


@pytest.mark.parametrize(
    ("call", "error", "reason"),
    [
        (lambda c, t: c.map(t), TypeError, "a function or a dict"),
        (lambda c, t: c.map(t, lambda x: None), TypeError, "returned None"),
        (lambda c, t: c.map(t, lambda x: ()), ValueError, "0 results"),
        (lambda c, t: c.map(t, np.sin), TypeError, "cannot use sin"),
        (lambda c, t: c.map([t, [1, 2]], np.add), ValueError, "does not broadcast"),
        (lambda c, t: c.map(t, lambda x: x / 2, in_place=True), TypeError, "use astype"),
        (lambda c, t: c.map(t, lambda x: (x, x), in_place=True), TypeError, "each of 2 results"),
        (lambda c, t: c.map([ROW, t], np.add, in_place=True), TypeError, "only stored"),
        (lambda c, t: c.map(t, np.sqrt, out=t), tensorops.AlreadyExistsError, "overwrite"),
    ],
)
def test_a_refusal_says_why_and_changes_nothing(client, name, call, error, reason):
    tensor = client.create(name, ROW)
    with pytest.raises(error, match=reason):
        call(client, tensor)
    assert_same(tensor[...], ROW)
