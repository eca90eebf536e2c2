import inspect
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tensorops
from support.grpc_client import message_class

X = np.arange(12, dtype="f4").reshape(4, 3)
ROWS = {"inserted_window_dims": 0, "scatter_dims_to_operand_dims": 0, "index_vector_dim": 1}


def changed(key, value):
    array = X.copy()
    array[key] = value
    return array


# Each operation's arguments, and what NumPy gives.
CALLS = {
    "gather": ((X, [[2], [0]]), {"offset_dims": 1, "collapsed_slice_dims": 0, "start_index_map": 0,
               "index_vector_dim": 1, "slice_sizes": (1, 2)}, X[[2, 0], :2]),
    "scatter": ((X, [[2]], [[7, 8, 9]]), {"update_window_dims": 1, **ROWS}, changed(2, [7, 8, 9])),
    "dense_gather": ((X, [[2, 0]] * 4), {"dim": 1}, X[:, [2, 0]]),
    "dense_scatter": ((X, [[3]], [[5]]), {"combiner": "add"}, changed((3, 0), 14)),
    "take": ((X, [-1, 9], 1), {"wrap_negative": True, "out_of_bounds": "clamp"}, X[:, [2, 2]]),
    "put": ((X, [1, 1], 2), {"combiner": np.multiply}, changed(1, X[1] * 4)),
    "linear_gather": ((X, [[7]]), {}, [[7]]),
    "linear_scatter": ((X, [4], 0.5), {}, changed((1, 1), 0.5)),
    "bag": ((X, [0, 1, 3], [0, 2]), {"weights": [1, 2, 3]}, [X[0] + 2 * X[1], 3 * X[3]]),
    "slice": ((X, (1, 0), (4, 3), (2, 2)), {}, X[1::2, ::2]),
    "dynamic_slice": ((X, [1, 1], (2, 2)), {}, X[1:3, 1:]),
    "dynamic_update_slice": ((X, [[0]], [2, 1]), {}, changed((2, 1), 0)),
    "update_slice": ((X, [[0]], (2, 1)), {}, changed((2, 1), 0)),
    "subview": ((X, (3, 0), (4, 3), (-1, 1)), {}, X[::-1]),
    "update_subview": ((X, (0, 1), (4, 1)), {"update": 9}, changed(np.s_[:, 1], 9)),
    "pad": ((X, 5, (1, 0), (0, 0)), {}, np.pad(X, [(1, 0), (0, 0)], constant_values=5)),
    "filter_by_mask": ((X, X > 8), {}, X[X > 8]),
    "reduce_window": ((X,), {"window_dimensions": (2, 1), "combiner": "max"}, X[1:]),
    "select_and_scatter": ((X, [[1]]), {"window_dimensions": (4, 3)}, X == 11),
    "sparse_to_dense": (([[1], [1]], X[1, :2], 3), {}, [0, 7, 0]),
    "dense_to_sparse": ((X[0],), {}, ([[1], [2]], [1, 2])),
    "fill": ((3,), {"dtype": np.float32, "shape": (2,)}, [3, 3]),
    "copy": ((X,), {}, X),
    "reshape": ((X, (-1, 2)), {}, X.reshape(-1, 2)),
    "transpose": ((X, (1, 0)), {}, X.T),
    "convert": ((X / 2, "int8"), {}, X // 2),
    "reduce": ((X, 0), {"combiner": "mean"}, X.mean(0)),
    "map": ((X, lambda x: x * x - 1), {}, X * X - 1),
    "append": ((X, X[:1]), {}, X[[0, 1, 2, 3, 0]]),
    "resize": ((X, 2), {}, X[:2]),
}  # fmt: skip


def run_in_batch(client, operation, *args, **fields):
    with client.batch() as batch:
        result = getattr(batch, operation)(*args, **fields)
    return tuple(part.value for part in result) if isinstance(result, tuple) else result.value


@pytest.mark.parametrize(
    "operation", [field.name for field in message_class("Step").DESCRIPTOR.oneofs[0].fields]
)
def test_every_operation_runs_everywhere(client, name, operation):
    args, fields, expected = CALLS[operation]
    results = [getattr(where, operation)(*args, **fields) for where in (client, tensorops.local)]
    results.append(run_in_batch(client, operation, *args, **fields))
    if hasattr(tensorops.StoredTensor, operation):
        tensor = client.create(name, args[0], ephemeral=True)
        result = getattr(tensor, operation)(*args[1:], **fields)
        results.append(np.asarray(tensor) if isinstance(result, int | None) else result)
    for result in results:
        np.testing.assert_equal(
            result, expected if isinstance(result, tuple) else np.array(expected)
        )
        assert not any(np.shares_memory(part, X) for part in [result][: type(result) is not tuple])
    assert X.ravel().tolist() == list(range(12))


def test_methods_carry_their_help_and_types():
    assert "numpy.take" in tensorops.Client.take.__doc__
    assert list(inspect.signature(tensorops.StoredTensor.take).parameters)[1] == "indices"
    folder = Path(__file__).parents[3] / "client" / "python"
    # The script's own folder has no built module, so it is kept off the path.
    script = (folder / "write_stub.py").read_text()
    stub = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert stub.stdout == (folder / "tensorops" / "_operations.pyi").read_text()


def awkward_arrays():
    base = np.arange(24, dtype="f4").reshape(2, 3, 4)
    record = np.zeros(5, [("flag", "u1"), ("value", "f8")])
    record["value"] = range(5)
    large = np.arange(3 << 20, dtype="i4").reshape(3, -1)
    yield from (base[:, ::-1, 1::2], np.asfortranarray(base), base.astype(">f4"), base[:, :0])
    yield from (np.broadcast_to(base[0, 0], (3, 4)), record["value"], np.float16(2), large[:, ::-1])
    yield from (np.frombuffer(b"x" + base.tobytes(), "f4", offset=1), [[1, 2]], range(3), True)
    yield from (base.astype(code) for code in "?bhilqBHILQefdFD")


@pytest.mark.parametrize("array", list(awkward_arrays()), ids=lambda _: "")
def test_arrays_are_taken_as_users_hold_them(client, array):
    for result in client.copy(array), tensorops.local.copy(array):
        assert result.dtype == np.asarray(array).dtype.newbyteorder("=")
        assert result.shape == np.shape(array)
        assert np.array_equal(result, array)
        assert result.flags.writeable and result.flags.aligned


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda c: c.take(X, [0], axes=1), TypeError, "no argument 'axes'"),
        (lambda c: c.take(X, [0], operand=X), TypeError, "twice"),
        (lambda c: c.take(X, [0], axis=1.5), TypeError, "axis needs an integer"),
        (lambda c: c.take(X, [0], axis=2**70), ValueError, "does not fit"),
        (lambda c: c.take(X, [0], out_of_bounds="clip"), ValueError, "error, clamp"),
        (lambda c: c.take(X, [0], wrap_negative="no"), TypeError, "True or False"),
        (lambda c: c.take(X), ValueError, "indices"),
        (lambda c: c.take(X, [4]), IndexError, "4"),
        (lambda c: c.take(np.array(["a"]), [0]), TypeError, "U1"),
        (lambda c: c.put([1, 2], [0], 0.5), TypeError, "updates is float64"),
        (lambda c: c.put(np.zeros(2, "u1"), [0], -1), OverflowError, "-1"),
        (lambda c: c.put(X, [0], 1, combiner=lambda a, b: max(a, b)), TypeError, "cannot branch"),
        (lambda c: c.put([1], [0], 1, combiner=lambda a, b: a / b), TypeError, "astype"),
        (lambda c: c.put(X, [0], 1, combiner=lambda a, b: np.sin(a)), TypeError, "sin"),
    ],
)
def test_mistakes_are_named(client, call, error, cause):
    for where in client, tensorops.local:
        with pytest.raises(error, match=cause):
            call(where)


@pytest.mark.parametrize(
    ("dtype", "combiner"),
    [
        ("f4", lambda old, new: np.float32(0.9) * old + np.float32(0.1) * new),
        ("f8", lambda old, new: np.where((new > old) & ~(new == 7), np.sqrt(new), -old) ** 2 / 3),
        ("f8", lambda old, new: np.clip(old - new, -4, 2) + (new > 5) * abs(old)),
        ("i4", lambda old, new: (old << 1) ^ new),
        ("u8", lambda old, new: np.maximum(old, new) | np.uint64(2**63)),
        ("c16", lambda old, new: old * 2j + new),
    ],
)
def test_a_python_function_combines_in_index_order(client, name, dtype, combiner):
    expected, ids, updates = np.array([1, 6, 3], dtype), [1, 0, 1], np.array([4, 7, 9], dtype)
    tensor = client.create(name, expected, ephemeral=True)
    tensor.put(ids, updates, combiner=combiner)
    for i, new in zip(ids, updates, strict=True):
        expected[i] = combiner(expected[i], new)
    assert np.array_equal(tensor, expected)


def test_a_function_of_several_tensors_finds_an_argmax(client, name):
    best, where = client.create(name, [0.0, 0.0]), client.create(name + "at", [-1, -1])

    def argmax(old, new):
        return [tensorops.where(new[0] > old[0], n, o) for o, n in zip(old, new, strict=True)]

    updates = [np.array([3.0, 5.0, 4.0]), np.arange(3)]
    client.scatter([best, where], [[1], [1], [1]], updates, combiner=argmax, **ROWS)
    assert (best[:].tolist(), where[:].tolist()) == ([0, 5], [-1, 1])


def test_local_updates_in_place_on_request():
    array = X.copy()
    assert tensorops.local.put(array, [1, 0], array[:2], in_place=True) is None
    tensorops.local.put(array[::-1, 0], [0], 100, combiner="add", in_place=True)
    assert np.array_equal(array, changed((3, 0), 109)[[1, 0, 2, 3]])
    with pytest.raises(IndexError):
        tensorops.local.put(array, [0, 4], 0, in_place=True)
    assert array[0, 0] == 3
    with pytest.raises(ValueError, match="writeable"):
        tensorops.local.put(np.broadcast_to(X, X.shape), [0], 0, in_place=True)
    with pytest.raises(TypeError, match="NumPy array"):
        tensorops.local.put([1, 2], [0], 0, in_place=True)


def test_a_batch_reads_many_tables_in_one_request(client, name):
    tables = [client.create(f"{name}{i}", X + i, ephemeral=True) for i in range(26)]
    batch = client.batch()
    for table in tables:
        batch.take(table, [1])
    assert [output["shape"] for output in batch.infer()["outputs"]] == [[1, 3]] * 26
    assert [rows[0, 0] for rows in batch.run()] == list(range(3, 29))
    assert len(batch.versions) == 26


def test_a_batch_chains_steps_and_is_atomic(client, name):
    table = client.create(name, X)
    with client.batch() as batch:
        rows = batch.take(table, [0, 1])
        batch.put(table, [2, 3], rows)
        total = batch.reduce(batch.keep(batch.take(table, [3])), [0, 1])
    assert (total.value, table[2, 1]) == (12, 1)
    with pytest.raises(RuntimeError, match="keep"):
        np.asarray(rows)
    with pytest.raises(IndexError, match="step 1"), client.batch() as batch:
        batch.put(table, [0], 50)
        batch.take(table, [4])
    assert table[0, 0] == 0


def test_a_batchs_steps_keep_the_values_that_they_were_given(client, name):
    table, row, start = client.create(name, shape=(2, 2)), np.zeros((1, 1), "f4"), [0, 0]
    with client.batch() as batch:
        for i in range(2):
            row[:], start[0] = i + 1, i
            batch.update_slice(table, np.broadcast_to(row, (1, 2)), start)
            batch.put(table, [i], row, combiner="add")
    assert table.tolist() == [[2, 2], [4, 4]]


def test_dtype_strings_mean_what_they_do_in_numpy(client, name):
    for given, meant in {"i8": "int64", "u8": "uint64", "i1": "int8", "f16": "float16"}.items():
        tensor = client.create(name, shape=1, dtype=given, overwrite=True, ephemeral=True)
        assert tensor.dtype == tensor[:].dtype == client.batch().copy(tensor).dtype == meant


def test_the_catalogue(client, name):
    tensor = client.create(name, shape=(2, 5), dtype=np.int16, value=7, ephemeral=True)
    assert (tensor.shape, tensor.dtype, tensor.ephemeral, len(tensor)) == ((2, 5), "i2", True, 2)
    with pytest.raises(tensorops.AlreadyExistsError, match="overwrite"):
        client.create(name, np.zeros((2, 5), "i2"))
    tensor.reduce(1, out=name + "/sums")
    assert [t.name for t in client.tensors(name)] == [name, name + "/sums"]
    assert client[name + "/sums"][:].tolist() == [35, 35]
    with pytest.raises(tensorops.ConflictError):
        client.delete(tensor, if_versions={name: tensor.version + 1})
    del client[name]
    assert name not in client
    with pytest.raises(KeyError, match=name):
        client[name]
    assert client.info()["limits"]["idle_timeout"] > 0
