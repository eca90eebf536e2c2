"""`t[t < x] = y` is one request, and a comparison anywhere else is an array of that moment."""

import operator
import threading
import types

import numpy as np
import pytest

import tensorops
from support.server import Server

VALUES = np.float32([[-2, 0, 3], [np.nan, -0.5, 7]])
FUSED = [
    "t[t < 0] = 0",
    "t[t != 0] = np.nan",
    "t[0 >= t] = np.int8(4)",
    "t[t > -limit * 2] = np.array(1.5)",
    "t[t == abs(np.float32(-3))] = limit",
    "box.t[box.t <= limit] = True",
]
NOT_FUSED = [
    "t[t < 0] = [8, 9]",
    "t[t < 0] += 1",
    "t[t < VALUES[0]] = 5",
    "t[(t < 0) | (t > 5)] = 1",
    "t[(t if limit else VALUES) < 0] = 1",
    "mask = t < 0; t += 1; t[mask] = 6; t[0, 0] = mask.sum()",
    "other = VALUES.copy(); other[t > 0] = 1; t[...] = other",
]


def run(statement, tensor, in_function):
    if in_function:
        statement = f"def run(t, box, limit):\n    {statement}\nrun(t, box, limit)"
    box = types.SimpleNamespace(t=tensor)
    exec(statement, {"np": np, "VALUES": VALUES, "t": tensor, "box": box, "limit": 0.25})


@pytest.mark.parametrize("in_function", [False, True])
@pytest.mark.parametrize("statement", FUSED + NOT_FUSED)
def test_an_assignment_through_a_mask_gives_numpys_answer(client, name, statement, in_function):
    tensor, array = client.create(name, VALUES), VALUES.copy()
    run(statement, tensor, in_function)
    run(statement, array, in_function)
    np.testing.assert_array_equal(np.asarray(tensor), array, strict=True)


@pytest.mark.parametrize("in_function", [False, True])
@pytest.mark.parametrize("statement", FUSED)
def test_a_scalar_is_assigned_with_no_download(proxy, name, statement, in_function):
    with tensorops.connect(proxy.address) as client:
        tensor = client.create(name, shape=1 << 18, dtype="f4", normal=(0, 1), ephemeral=True)
        run(statement, tensor, in_function)
    assert proxy.sent + proxy.received < 10_000


def test_another_container_gets_a_plain_array(client, name):
    class Keys(list):
        def __setitem__(self, key, value):
            self.append(key)

    tensor, keys = client.create(name, VALUES), Keys()
    keys[tensor < 0] = 0
    assert type(keys[0]) is np.ndarray


def test_a_value_that_the_dtype_cannot_hold_is_refused(client, name):
    tensor = client.create(name, np.int8([-1, 1]))
    with pytest.raises(OverflowError):
        tensor[tensor < 0] = 300
    with pytest.raises(TypeError):
        tensor[tensor < 0] = 0.5
    tensor[tensor < 300] = 2.0
    assert tensor.tolist() == [2, 2]


def test_an_element_that_another_writer_has_changed_is_not_overwritten(client, name):
    tensor = client.create(name, np.full(200, -1), ephemeral=True)

    def write_each():
        for i in range(200):
            tensor.put([i], [5])

    writer = threading.Thread(target=write_each)
    writer.start()
    while writer.is_alive():
        tensor[tensor < 0] = -2
    assert tensor.tolist() == [5] * 200


@pytest.mark.parametrize("ephemeral", [False, True])
@pytest.mark.parametrize("dtype", ["f4", "i1"])
def test_a_tensor_that_fills_most_of_memory_is_updated_and_reduced(tmp_path, dtype, ephemeral):
    row = (np.arange(1024) % 7 - 4).astype(dtype)
    rows = (64 << 20) * 4 // 5 // row.nbytes
    with Server(tmp_path / "data", "--memory-limit", "64MiB") as server:
        client = tensorops.connect(server.address)
        tensor = client.create("t", shape=(rows, 1024), dtype=dtype, ephemeral=ephemeral)
        tensor += row
        for t in tensor, row:
            t += 1
            operator.imul(t, 0.99 if dtype == "f4" else 3)
            np.clip(t, -1, 1, out=t)
            t[t < 0] = 0
        np.testing.assert_array_equal(tensor[[0, -1]], np.stack([row, row]), strict=True)
        if dtype == "i1":
            assert tensor.sum() == rows * int(row.sum())
            assert tensor.mean() == row.mean()
            assert np.array_equal(tensor.sum(0), rows * row.astype(int))
            assert np.array_equal(tensor.mean(1), np.full(rows, row.mean()))
