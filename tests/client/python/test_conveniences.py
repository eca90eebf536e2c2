"""What the package adds to the protocol, for users of NumPy and JAX."""

from collections import namedtuple

import numpy as np
import pytest

import tensorops
from support.server import Server

GRID = np.arange(24).reshape(2, 3, 4)


def test_dimension_numbers_are_taken_as_jax_names_them(client):
    gather = namedtuple("Gather", "offset_dims collapsed_slice_dims start_index_map")
    points = np.array([[0, 1, 2], [1, 0, 0], [1, 2, 3]])
    numbers = gather((), (0, 1, 2), (0, 1, 2))
    found = client.gather(GRID, points, dimension_numbers=numbers, slice_sizes=(1, 1, 1))
    assert found.tolist() == [6, 12, 23]
    found = client.gather(GRID, points.T, *numbers[:2], [], [], numbers[2], -2, (1, 1, 1))
    assert found.tolist() == [6, 12, 23]
    with pytest.raises(TypeError, match="offset_dims is given both"):
        client.gather(GRID, points, offset_dims=[1], dimension_numbers=numbers)

    numbers = {"inserted_window_dims": (1,), "scatter_dims_to_operand_dims": (1,)}
    numbers |= {"operand_batching_dims": (0,), "scatter_indices_batching_dims": (0,)}
    found = tensorops.local.scatter(np.zeros((2, 3)), [[2], [0]], [7, 8], dimension_numbers=numbers)
    assert found.tolist() == [[0, 0, 7], [8, 0, 0]]


def test_reduce_removes_every_dimension_unless_told(client, name):
    table = client.create(name, GRID)
    assert table.reduce() == client.reduce(GRID.tolist()) == 276
    assert table.reduce([]).shape == GRID.shape
    with pytest.raises(TypeError, match="give dimensions"):
        client.reduce(name)


@pytest.mark.parametrize("function", [np.sum, np.mean, np.min, np.max])
@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "f4", "c8"])
@pytest.mark.parametrize("options", [{}, {"axis": -1}, {"axis": (2, 0), "keepdims": True}])
def test_reductions_give_numpys_answers(client, name, function, dtype, options):
    values = (5 * GRID).astype(dtype)
    found, expected = function(client.create(name, values), **options), function(values, **options)
    assert (type(found), found.dtype, found.shape) == (
        type(expected),
        expected.dtype,
        expected.shape,
    )
    np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_reductions_of_nothing_are_as_in_numpy(client, name):
    table = client.create(name, shape=(0, 2))
    assert table.sum(0).tolist() == [0, 0]
    with pytest.raises(ValueError, match="zero-size"):
        table.max()


def test_exist_ok_opens_a_tensor_of_the_same_type(client, name):
    client.create(name, GRID, exist_ok=True)
    assert np.array_equal(client.create(name, -GRID, exist_ok=True), GRID)
    assert np.array_equal(client.create(name, shape=GRID.shape, dtype=int, exist_ok=True), GRID)
    with pytest.raises(tensorops.AlreadyExistsError, match=r"int64\[2, 3, 4\].*float32\[24\]"):
        client.create(name, shape=24, exist_ok=True)


def test_the_token_may_come_from_a_file(tmp_path, monkeypatch):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfsecret\r\n")
    with Server(tmp_path / "data", "--token-file", str(tmp_path / "token")) as server:
        assert tensorops.connect(server.address, token_file=tmp_path / "token").tensors() == []
        monkeypatch.setenv("TENSOROPS_TOKEN_FILE", str(tmp_path / "token"))
        assert tensorops.connect(server.address).tensors() == []
        with pytest.raises(tensorops.AccessError):
            tensorops.connect(server.address, token="other").tensors()


def test_of_two_complex_nans_the_first_wins_however_the_updates_are_shared_out():
    indices = np.arange(1 << 21) % (1 << 18)
    updates = np.ones(len(indices), "c8")
    updates[0], updates[-(1 << 18)] = complex(np.nan, 1), complex(2, np.nan)
    result = tensorops.local.put(np.zeros(1 << 18, "c8"), indices, updates, combiner="max")
    assert np.isnan(result[0].real) and result[0].imag == 1
