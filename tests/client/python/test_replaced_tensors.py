"""Names whose tensor is swapped for another, or is not what the caller thinks."""

import subprocess

import numpy as np
import pytest

import tensorops
from support.server import binary


@pytest.fixture
def stale(client, name):
    """A handle that knows of integers, where another process has since put floats."""
    handle = client.create(name, np.int32([1, 2]))
    client.create(f"{name}-next", np.float64([1.5, 2.5]))
    assert handle.dtype == np.int32
    command = [binary("tensorops"), "--address", client.address, "mv"]
    subprocess.run([*command, name, f"{name}-old", f"{name}-next", name], check=True)
    return handle


@pytest.mark.parametrize("function", [np.round, np.floor, lambda x: x.astype("i4")])
def test_a_function_traced_for_the_old_dtype_is_refused_once(stale, function):
    with pytest.raises(tensorops.InvalidArgumentError):
        stale.map(function)
    np.testing.assert_array_equal(stale.map(function), function(np.float64([1.5, 2.5])))


def test_an_in_place_operator_through_the_client_is_applied_once(client, name):
    client.create(name, [1, 2])
    client[name] += 1
    with pytest.raises(TypeError, match="create"):
        client[name] = np.zeros(2)
    assert client[name].tolist() == [2, 3]


def test_an_ephemeral_tensor_cannot_be_swapped_in_for_a_durable_one(client, name):
    client.create(name, [1])
    client.create(f"{name}-next", [2], ephemeral=True)
    with pytest.raises(tensorops.InvalidArgumentError, match="gone after a restart"):
        client.rename({name: f"{name}-old", f"{name}-next": name})
    assert client[name].tolist() == [1]


def test_a_snapshot_of_a_prefix_with_no_durable_tensor_is_refused(client, name):
    client.create(name, [1], ephemeral=True)
    with pytest.raises(tensorops.NotFoundError, match="nothing to keep"):
        client.snapshot(name, prefix=name)
