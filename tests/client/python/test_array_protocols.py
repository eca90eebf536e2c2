"""A stored tensor gives NumPy's answers at a sensible cost, or says what to do."""

import collections
import operator
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import tensorops

GRID = np.arange(12).reshape(3, 4) - 2
BINARY = "add sub mul matmul truediv floordiv mod pow lshift rshift and_ or_ xor lt le eq ne gt ge"
UNARY = [
    operator.neg,
    operator.pos,
    operator.invert,
    operator.index,
    abs,
    bool,
    int,
    float,
    complex,
]


def outcome(function, *arguments, **options):
    """The result in a form that compares exactly, or the kind of error."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return described(function(*arguments, **options))
    except (IndexError, OverflowError, TypeError, ValueError) as error:
        kinds = IndexError, OverflowError, TypeError, ValueError
        return next(kind for kind in kinds if isinstance(error, kind))


def described(result):
    if isinstance(result, tuple | list):
        return [described(part) for part in result]
    values = np.asarray(result)
    return type(result), values.dtype, values.shape, repr(values.tolist())


def stored(client, array, name="protocols"):
    return client.create(name, array, ephemeral=True, overwrite=True)


ARRAYS = arrays.arrays(
    st.sampled_from(["?", "i1", "u8", "f4", "c16"]), st.sampled_from([(), (0,), (1,), (2,), (2, 2)])
)


@given(
    ARRAYS,
    ARRAYS | st.sampled_from([0, 2, 300, 0.5, [1, 0], None]),
    st.sampled_from([divmod, *(getattr(operator, name) for name in BINARY.split())]),
)
def test_binary_operators_agree_with_numpy(client, array, other, function):
    tensor = stored(client, array)
    assert outcome(function, tensor, other) == outcome(function, array, other)
    assert outcome(function, other, tensor) == outcome(function, other, array)
    assert outcome(function, tensor, client[tensor.name]) == outcome(function, array, array)


@given(ARRAYS, st.sampled_from(UNARY))
def test_unary_operators_and_truth_agree_with_numpy(client, array, function):
    assert outcome(function, stored(client, array)) == outcome(function, array)


def test_a_comparison_is_a_mask(client, name):
    tensor = client.create(name, [3, 0, -4])
    tensor[tensor < 0] = 9
    tensor[tensor != 0] += 1
    assert tensor.tolist() == [4, 0, 10]
    assert {tensor: 1}[tensor] == 1


def test_an_in_place_operator_computes_in_a_wider_scalars_dtype(client, name):
    tensor = client.create(name, np.float16([60000]))
    tensor *= np.float32(1e-8)
    assert tensor[0] == np.float16(6e-4)


@pytest.mark.parametrize(
    "text",
    [
        "np.transpose(t), np.transpose(t, (0, 1)), t.T, np.swapaxes(t, 0, 1), np.reshape(t, -1)",
        "np.add(GRID, 1, where=mask, out=np.zeros_like(t)), np.add.reduce(t, 0, where=mask)",
        "np.sum(t, where=mask), np.max(t, initial=50), np.sum(GRID, where=mask)",
        "np.concatenate([t, t]), np.concatenate(t), np.stack((t, GRID)), np.block([[t], [t]])",
        "np.where(mask, t, 0), np.clip(t, 0, 3), np.sort(t), np.argmax(t), np.linalg.norm(t)",
        "np.copy(t), np.nan_to_num(t), np.dot(t, t.T), np.einsum('ij->j', t), np.any(t)",
        "np.full_like(t, t), np.ones_like(t, 'f2', shape=2), np.shape(t), np.size(t, 1)",
        "np.take(t, [1], 0, np.zeros((1, 4), int)), np.take(GRID, t), GRID[mask]",
        "np.compress([0, 1], t, 1), np.compress([1, 0, 1], t), np.compress(mask[0], GRID, 1)",
        "np.take_along_axis(t, GRID % 3, 0), np.take_along_axis(t, np.array([[-1]]), 1)",
        "np.take_along_axis(t, np.array([5, -1]), None)",
        "list(t), list(reversed(t)), 9 in t, 10 in t, t.tolist(), t.astype('f4'), t.itemsize",
        "np.from_dlpack(t), t.__dlpack_device__()",
    ],
)
def test_numpys_functions_give_numpys_answers(client, text):
    mask = GRID > 2
    found, expected = (
        eval(text, {"np": np, "GRID": GRID, "t": t, "mask": mask})
        for t, mask in ((stored(client, GRID), stored(client, mask, "mask")), (GRID, mask))
    )
    assert described(found) == described(expected)


@given(
    st.sampled_from([(), (3,), (2, 3), (2, 0)]),
    st.sampled_from([0, -1, 7, True, [], [1, -2], [[0], [9]], np.uint8([1, 200]), np.ones(1)]),
    st.sampled_from([None, 0, 1, -1, 2]),
    st.sampled_from(["raise", "wrap", "clip", "other"]),
)
def test_take_agrees_with_numpy(client, shape, indices, axis, mode):
    array = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    found, expected = (
        outcome(np.take, each, indices, axis, mode=mode) for each in (stored(client, array), array)
    )
    # Arguments with several faults may be refused for any of them.
    assert found == expected or (isinstance(found, type) and isinstance(expected, type))


@pytest.mark.parametrize(
    "write",
    [
        lambda t: np.copyto(t, 0),
        lambda t: np.put(t, [0], 0),
        lambda t: np.putmask(t, GRID > 0, 0),
        lambda t: np.place(t, GRID > 0, 0),
        lambda t: np.put_along_axis(t, GRID % 3, 0, 0),
        lambda t: np.fill_diagonal(t, 0),
        lambda t: np.nan_to_num(t, copy=False),
        lambda t: np.cumsum(GRID, 0, None, t),
        lambda t: np.dot(GRID, np.eye(4, dtype=int), t),
        lambda t: np.round(t, 1, out=t),
        lambda t: np.take(t, [2, 1, 0], 0, out=t),
        lambda t: np.gcd(t, 2, t),
    ],
)
def test_a_function_that_would_write_to_a_copy_is_refused(client, write):
    with pytest.raises(TypeError, match="assign to it"):
        write(stored(client, GRID))


def test_an_unknown_container_of_tensors_is_refused(client):
    with pytest.raises(TypeError, match="asarray"):
        np.concatenate(collections.deque([stored(client, GRID)]))


def test_functions_fetch_only_what_they_need(proxy, name):
    tensor = tensorops.connect(proxy.address).create(name, shape=(2**16, 16), ephemeral=True)
    assert np.zeros_like(tensor).shape == np.full_like(tensor, 1).shape == np.shape(tensor)
    assert np.take(tensor, [1], axis=0).shape == np.compress([1], tensor, 0).shape == (1, 16)
    assert np.take_along_axis(tensor, np.array([[5]]), 0).shape == (1, 16)
    assert np.take(tensor, 5) == np.sum(tensor) == np.amax(tensor) == 0
    assert np.result_type(tensor, np.int8) == "f4"
    with pytest.raises(ValueError, match="ambiguous"):
        bool(tensor)
    assert proxy.received < 30_000


@pytest.fixture
def reads(monkeypatch):
    """The number of rows in each of the reads that follow."""
    counts, read = [], tensorops.StoredTensor.read

    def counted(self, key):
        values, version = read(self, key)
        counts.append(len(values))
        return values, version

    monkeypatch.setattr(tensorops.StoredTensor, "read", counted)
    return counts


def test_iteration_reads_blocks_of_rows(client, reads):
    array = np.arange(10 << 17).reshape(-1, 128)
    tensor = stored(client, array)
    assert np.array_equal(list(tensor), array)
    assert np.array_equal(list(reversed(tensor)), array[::-1])
    assert reads == [4096, 4096, 2048] * 2


@pytest.mark.parametrize(
    "add",
    [
        lambda client, tensor, row, value: np.add.at(tensor, [row], value),
        lambda client, tensor, row, value: client.put(tensor.name, [row], value, combiner="add"),
    ],
)
def test_iteration_sees_the_loops_own_writes(client, reads, add):
    tensor = stored(client, np.ones(5, int))
    for row, value in zip(range(1, 5), tensor, strict=False):
        add(client, tensor, row, value)
    assert (tensor.tolist(), reads) == ([1, 2, 3, 4, 5], [5, 1, 1, 1])


def test_writing_back_an_iterated_row_loses_no_update(client, server, name):
    tensor = client.create(name, [[1], [2]])
    row = next(iter(tensor))
    server.client().upload(f"@{name}", np.array([[10], [20]]))
    row += 1
    with pytest.raises(tensorops.ConflictError):
        tensor[0] = row


def test_iteration_stops_at_a_change_of_shape(client):
    rows = iter(stored(client, GRID))
    next(rows)
    stored(client, GRID[:1])
    with pytest.raises(RuntimeError, match="changed its shape"):
        next(rows)


class OnlyDlpack:
    def __init__(self, values):
        self.array = np.array(values)

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_values_and_indices_come_in_through_dlpack(client, name):
    tensor = client.create(name, OnlyDlpack([1, 2, 3]))
    tensor[OnlyDlpack([0])] = OnlyDlpack([7])
    tensor.put(OnlyDlpack([1]), OnlyDlpack([8]))
    assert tensor.tolist() == [7, 8, 3]
    with pytest.raises(BufferError, match="copied"):
        tensor.__dlpack__(copy=False)


def test_the_array_api_finds_numpy(client):
    tensor = stored(client, GRID[None])
    assert tensor.__array_namespace__() is np
    assert tensor.to_device(tensor.device).mT.shape == (1, 4, 3)
