"""The instructions beyond plain arithmetic, and reductions through a function, against NumPy."""

import itertools
import operator

import numpy as np
import pytest

import tensorops

INTEGERS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]
FLOATS = ["f2", "f4", "f8"]


def edge_values(dtype):
    if np.dtype(dtype).kind == "f":
        limits = np.finfo(dtype)
        sizes = [0, limits.smallest_subnormal, 0.1, 0.5, 1, 1.5, 2.5, 7, 1000, limits.max, np.inf]
        return np.array([*sizes, *(-np.array(sizes, dtype)), np.nan], dtype)
    limits = np.iinfo(dtype)
    values = [limits.min, limits.min + 1, -7, -2, -1, 0, 1, 2, 3, 7, limits.max - 1, limits.max]
    return np.array([value for value in values if value >= limits.min], dtype)


def assert_same_bits(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)
    zeros = expected == 0
    np.testing.assert_array_equal(np.signbit(found[zeros]), np.signbit(expected[zeros]))


@pytest.fixture(autouse=True)
def numpy_does_not_warn():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
@pytest.mark.parametrize("function", [operator.floordiv, operator.mod])
def test_floor_division_and_remainder_give_numpys_bits(dtype, function):
    values = edge_values(dtype)
    operands = [values[:, None], values]
    assert_same_bits(tensorops.local.map(operands, function), function(*operands))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("function", [np.floor, np.ceil, np.rint, np.round])
def test_rounding_gives_numpys_bits(dtype, function):
    values = edge_values(dtype)
    assert_same_bits(tensorops.local.map(values, function), function(values))


@pytest.mark.parametrize("function", [np.floor, np.ceil, np.round])
def test_rounding_leaves_integers_as_they_are(function):
    assert_same_bits(tensorops.local.map(edge_values("i8"), function), edge_values("i8"))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_an_integer_power_wraps_as_numpys_does(dtype):
    values = edge_values(dtype)
    operands = [values[:, None], values[values >= 0]]
    assert_same_bits(tensorops.local.map(operands, operator.pow), np.power(*operands))


@pytest.mark.parametrize("dtype", [*FLOATS, "u1", "i4"])
@pytest.mark.parametrize(
    "function", [np.exp, np.log, lambda x: np.exp(x) ** 1.5, lambda x: np.log(x) ** -1]
)
def test_exp_log_and_pow_have_numpys_dtypes_and_nearly_its_values(dtype, function):
    values = np.linspace(2, 7, 100).astype(dtype)
    found, expected = tensorops.local.map(values, function), function(values)
    assert found.dtype == expected.dtype
    np.testing.assert_allclose(found, expected, rtol=8 * np.finfo(expected.dtype).eps)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda t: operator.ipow(t, -1), ValueError),
        (lambda t: operator.ipow(t, np.array([1, -1])), ValueError),
        (lambda t: operator.ipow(t, 0.5), TypeError),
        (lambda t: t.map(lambda x: x**-2), ValueError),
        (lambda t: t.map(lambda x: np.exp(x * 1j)), TypeError),
        (lambda t: np.exp(t, out=t), TypeError),
        (lambda t: np.round(t, 1, out=t), TypeError),
        (lambda t: np.clip(t, 0.5, 1, out=t), TypeError),
        (lambda t: np.clip(t, 0, 1, out=t, casting="unsafe"), TypeError),
        (lambda t: t.reduce(combiner=lambda old, new: old + new), TypeError),
        (lambda t: t.reduce(computation=lambda x: (x, x)), ValueError),
    ],
)
def test_what_has_no_answer_is_refused(client, name, call, error):
    tensor = client.create(name, [2, 3])
    with pytest.raises(error):
        call(tensor)
    assert tensor.tolist() == [2, 3]


@pytest.mark.parametrize(
    "call",
    [
        lambda t: operator.ifloordiv(t, 0.75),
        lambda t: operator.imod(t, -2),
        lambda t: operator.ipow(t, 3),
        lambda t: np.floor(t, out=t),
        lambda t: np.round(t, out=t),
        lambda t: np.clip(t, -1, 1, out=t),
        lambda t: np.clip(t, None, np.array([0.1, 5]), t),
        lambda t: np.clip(np.float32([[-9, 9], [9, -9]]), t, a_max=None, out=t),
    ],
)
def test_a_stored_tensor_is_changed_as_an_array_is(client, name, call):
    array = np.float32([[-1.5, 2.5], [0.5, 9]])
    tensor = client.create(name, array)
    assert call(tensor) is tensor
    assert_same_bits(np.asarray(tensor), call(array))


def test_a_reduction_takes_its_elements_through_a_function(client, name):
    array = np.random.default_rng(0).integers(0, 256, (70, 3, 50), "u1")
    tensor, squares = client.create(name, array), array.astype("i8") ** 2
    for count in range(4):
        for axes in itertools.combinations(range(3), count):
            found = tensor.reduce(axes, init_value=1000, computation=lambda x: x.astype("i8") ** 2)
            np.testing.assert_array_equal(found, squares.sum(axes) + 1000, strict=True)


def test_a_batch_knows_the_dtype_that_a_reduction_gives(client):
    with client.batch() as batch:
        counts = batch.reduce(np.eye(3), [0], computation=lambda x: (x == 0).astype("i2"))
        assert counts.dtype == "i2"
    assert counts.value.tolist() == [2, 2, 2]
