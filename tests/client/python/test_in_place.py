"""In-place operators and ufuncs with a stored `out` run on the server, and give NumPy's answers."""

import itertools
import operator
from fractions import Fraction

import numpy as np
import pytest

import tensorops
from support.server import Server

OPERATORS = ["iadd", "isub", "imul", "itruediv", "iand", "ior", "ixor", "ilshift", "irshift"]
OPERATORS += ["ifloordiv", "imod"]
DTYPES = ["?", "i1", "u1", "i4", "i8", "u8", "f2", "f4", "f8", "c8"]


def samples(random, dtype, shape):
    if np.dtype(dtype).kind in "fc":
        return random.uniform(0.5, 9, shape).astype(dtype)
    return random.integers(0, 300, shape).astype(dtype)


def assert_holds(tensor, expected):
    np.testing.assert_array_equal(np.asarray(tensor), expected, strict=True)


@pytest.mark.parametrize("operation", OPERATORS)
def test_an_operator_gives_numpys_bits_for_every_pair_of_dtypes(client, name, operation):
    random, apply, compared = np.random.default_rng(0), getattr(operator, operation), 0
    for own, other in itertools.product(DTYPES, repeat=2):
        array, value = samples(random, own, (3, 40)), samples(random, other, 40)
        # NumPy's last bits of a complex quotient depend on its method.
        if operation == "itruediv" and own == "c8":
            continue
        tensor = client.create(name, array, ephemeral=True, overwrite=True)
        try:
            with np.errstate(all="ignore"):
                apply(array, value)
        except TypeError:
            continue
        assert apply(tensor, value) is tensor
        assert_holds(tensor, array)
        compared += 1
    assert compared >= 15


@pytest.mark.parametrize("wrap", [np.array, list, lambda values: np.float64(values[0])])
def test_a_wider_value_is_not_rounded_first(client, name, wrap):
    tensor = client.create(name, np.float32([1]))
    tensor += wrap([2.0**-24 + 2.0**-50])
    assert tensor[0] == np.nextafter(np.float32(1), np.float32(2))


def test_a_python_number_takes_the_tensors_dtype(client, name):
    array = np.linspace(0, 1, 100, dtype="f4")
    tensor = client.create(name, array)
    tensor *= 0.99
    assert_holds(tensor, array * np.float32(0.99))


def test_signed_values_that_fit_are_taken_by_an_unsigned_tensor(client, name):
    tensor = client.create(name, np.uint64([1, 2**63]))
    tensor += np.array([3, 1])
    tensor -= [1, 0]
    tensor ^= np.int64(8)
    assert_holds(tensor, np.uint64([11, 2**63 + 9]))


@pytest.mark.parametrize(
    "value", [np.longdouble([1, 2]), np.array([1, 2], ">f8"), [Fraction(1), 2]]
)
def test_a_value_may_have_a_dtype_that_the_protocol_lacks(client, name, value):
    tensor = client.create(name, np.float32([10, 20]))
    tensor += value
    assert_holds(tensor, np.float32([11, 22]))


@pytest.mark.parametrize(
    "call",
    [
        lambda t: np.multiply(t, np.array([0.1, 0.7]), out=t),
        lambda t: np.subtract(1, t, out=t),
        lambda t: np.maximum(t, 0, out=t),
        lambda t: np.negative(t, t),
        lambda t: np.add(t, t, out=t),
        lambda t: np.less(t, [0, 5], out=t),
        lambda t: np.add(np.int8([[1], [2]]), [10, 20], out=t),
        lambda t: np.add(1, 2, out=t),
    ],
)
def test_a_ufunc_writes_to_its_stored_out(client, name, call):
    array = np.float32([[-1.5, 2], [3, 9]])
    tensor = client.create(name, array)
    assert call(tensor) is tensor
    assert_holds(tensor, call(array))


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda t: operator.iadd(t, 0.5), TypeError),
        (lambda t: operator.iadd(t, np.ones(2)), TypeError),
        (lambda t: operator.itruediv(t, 2), TypeError),
        (lambda t: operator.iadd(t, 256), OverflowError),
        (lambda t: operator.iadd(t, np.ones((3, 2), "u1")), ValueError),
        (lambda t: np.add(t, np.int8([1, 1]), out=t), TypeError),
        (lambda t: np.sqrt(t, out=t), TypeError),
        (lambda t: np.add(t, 1, out=t, where=[True, False]), TypeError),
        (lambda t: np.add.accumulate(t, out=t), TypeError),
    ],
)
def test_what_the_tensor_cannot_take_is_refused(client, name, call, error):
    tensor = client.create(name, np.uint8([1, 2]))
    with pytest.raises(error):
        call(tensor)
    assert_holds(tensor, np.uint8([1, 2]))


@pytest.mark.parametrize("replacement", [np.float64([0.1, 0.2]), np.ones((2, 2), "f4")])
@pytest.mark.parametrize("value", [0.3, np.array([0.3, 0.7])])
def test_an_operator_follows_another_clients_replacement(client, server, name, replacement, value):
    tensor = client.create(name, shape=2, dtype="f4")
    server.client().upload(f"@{name}", replacement, overwrite=True)
    tensor += value
    assert_holds(tensor, operator.iadd(replacement.copy(), value))


def test_a_tensor_on_another_server_is_fetched(client, own_server, name):
    tensor = client.create(name, [1, 2])
    tensor += tensorops.connect(own_server.address).create(name, [10, 20])
    assert tensor.tolist() == [11, 22]


@pytest.mark.parametrize("ephemeral", [False, True])
def test_an_update_needs_no_room_for_a_second_copy(tmp_path, ephemeral):
    with Server(tmp_path / "data", "--memory-limit", "128MiB") as server:
        client = tensorops.connect(server.address)
        tensor, other = (
            client.create(name, shape=(12 << 10, 1024), dtype="f4", value=2, ephemeral=ephemeral)
            for name in "ab"
        )
        tensor *= 1.5
        tensor += np.arange(1024.0)
        tensor -= other
        np.multiply(tensor, tensor, out=tensor)
        assert_holds(tensor[[0, -1]], np.tile(np.arange(1, 1025, dtype="f4") ** 2, (2, 1)))
