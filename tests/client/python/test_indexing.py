import operator
import threading
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import tensorops

SHAPES = arrays.array_shapes(min_dims=0, max_dims=4, min_side=1, max_side=4) | st.sampled_from(
    [(0,), (2, 0, 3)]
)
BOUND = st.none() | st.integers(-5, 5)
SLICES = st.builds(slice, BOUND, BOUND, st.sampled_from([None, 1, 2, -1, -2, 0, 2**70]))
WHOLE_SLICES = st.sampled_from([slice(None), slice(1, None), slice(None, None, -1), slice(0, 4, 2)])


@st.composite
def keys(draw, shape):
    """Mostly valid indices of every kind, in every order."""
    items, dim = [], 0
    batch = draw(arrays.array_shapes(min_dims=1, max_dims=2, min_side=1, max_side=3))
    for _ in range(draw(st.integers(0, len(shape) + 1))):
        size = max(shape[dim], 1) if dim < len(shape) else 1
        number = st.integers(-size, size - 1)
        kind = draw(st.sampled_from("aaaaaiiwwwwsmmn.bx"))
        if kind == "a":
            own = tuple(draw(st.sampled_from([n, n, 1])) for n in batch)[draw(st.integers(0, 1)) :]
            item = draw(arrays.arrays(draw(st.sampled_from(["i8", "i1"])), own, elements=number))
            items.append(item.tolist() if draw(st.booleans()) else item)
        elif kind == "m":
            items.append(draw(arrays.arrays(bool, shape[dim : dim + draw(st.integers(1, 2))])))
            dim += items[-1].ndim - 1
        else:
            odd = st.sampled_from([size, [-size - 1], [], 1.5, np.zeros(1), "a", [True] * 5])
            simple = {"i": number, "w": WHOLE_SLICES, "s": SLICES, "b": st.booleans(), "x": odd}
            items.append(draw((simple | {"n": st.none(), ".": st.just(...)})[kind]))
        dim += kind not in "n.b"
    return items[0] if len(items) == 1 and draw(st.booleans()) else tuple(items)


class Foreign:
    """Like a JAX array, it takes over NumPy's `+=` and gives a new object."""

    __array_priority__ = 100
    dtype = np.dtype("f4")

    def __init__(self, value):
        self.value = np.asarray(value)

    def __radd__(self, other):
        return Foreign(other + self.value)

    def __array__(self, dtype=None, copy=None):
        return self.value


def outcome(call):
    """The result, or the kinds of exception."""
    try:
        with warnings.catch_warnings():
            # Older NumPy only warns of a bad index in an empty result.
            warnings.filterwarnings("error", "Out of bound index")
            return call(), None
    except (IndexError, DeprecationWarning):
        return None, IndexError
    except ValueError:
        return None, ValueError


def pair(client, shape):
    array = np.arange(np.prod(shape, dtype=int), dtype="f4").reshape(shape)
    return array, client.create("indexed", array, ephemeral=True, overwrite=True)


def same_kind(found, expected, key):
    """An index with several faults may be refused for any of them."""
    items = key if isinstance(key, tuple) else (key,)
    zero_step = any(isinstance(item, slice) and item.step == 0 for item in items)
    return found == expected or (zero_step and found and expected)


@given(st.data(), SHAPES)
def test_reading_agrees_with_numpy(client, data, shape):
    array, tensor = pair(client, shape)
    for key in data.draw(st.lists(keys(shape), min_size=3, max_size=3)):
        (found, error), (expected, expected_error) = (
            outcome(lambda t=t, key=key: t[key]) for t in (tensor, array)
        )
        assert same_kind(error, expected_error, key)
        assert type(found) is type(expected)
        if error is None:
            assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
            assert np.array_equal(found, expected)


@given(st.data(), SHAPES, st.sampled_from([None, np.add, np.maximum]))
def test_writing_agrees_with_numpy(client, data, shape, ufunc):
    array, tensor = pair(client, shape)
    key = data.draw(keys(shape))
    selected = np.shape(outcome(lambda: array[key])[0])
    sizes = [data.draw(st.sampled_from([n, n, n, 1])) for n in selected]
    sizes = sizes[data.draw(st.sampled_from([0, 0, 0, 1, 9])) :]
    value = 100 + np.arange(np.prod(sizes, dtype=int), dtype="f4").reshape(sizes)

    def write(target):
        target.__setitem__(key, value) if ufunc is None else ufunc.at(target, key, value)

    if ufunc is None:
        expected_error = outcome(lambda: write(array))[1]
    else:
        # Spelled out, since ufunc.at itself mishandles some indices and broadcasts.
        places, expected_error = outcome(lambda: np.arange(array.size).reshape(shape)[key])
        if expected_error is None:
            updates = np.broadcast_to(value, np.shape(places))
            ufunc.at(array.reshape(-1), np.ravel(places), updates.ravel())
    assert same_kind(outcome(lambda: write(tensor))[1], expected_error, key)
    assert np.array_equal(np.asarray(tensor), array)


def test_a_value_of_the_wrong_shape_is_a_value_error(client, name):
    tensor = client.create(name, shape=(3, 2))
    with pytest.raises(ValueError, match=r"shape \(3,\) into shape \(2, 2\)"):
        tensor[[0, 1]] = [1, 2, 3]


def test_only_what_was_asked_for_crosses_the_wire(proxy, name):
    tensor = tensorops.connect(proxy.address).create(name, shape=(4096, 1024), ephemeral=True)
    for key in np.s_[5, ::-64], np.s_[[1, 4000], 2:900:100], np.s_[np.arange(4096) == 7, :8]:
        tensor[key] = tensor[key] + 1
    tensor[:2000] = 1
    tensor[np.arange(100), 1:] = 2
    assert proxy.sent + proxy.received < 30_000
    assert tensor[99, :2].tolist() == [1, 2]


@pytest.mark.parametrize(
    "key", [np.array([0, 2]), np.s_[1:], np.s_[1, 1], np.s_[[0], [1]]], ids=str
)
@pytest.mark.parametrize("wrap", [np.float32, Foreign])
def test_an_augmented_assignment_never_loses_another_clients_update(
    client, server, name, key, wrap
):
    mine = client.create(name, shape=(3, 2))
    theirs = tensorops.connect(server.address)[name]

    def meanwhile():
        np.add.at(theirs, key, 10)
        return wrap(mine[0, 0] * 0 + 1)

    with pytest.raises(tensorops.ConflictError, match="put"):
        mine[key] += meanwhile()
    mine[key] += 1
    assert np.all(mine[key] == 11)


def test_threads_that_retry_an_augmented_assignment_reach_the_exact_total(client, name):
    tensor = client.create(name, shape=2, dtype="i64", ephemeral=True)

    def add(key):
        done = 0
        while done < 25:
            try:
                tensor[key] += 1
                done += 1
            except tensorops.ConflictError:
                pass

    threads = [threading.Thread(target=add, args=[key]) for key in (0, 0, [0], np.s_[:1])]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert tensor[0] == 100


def test_a_threads_own_writes_are_no_conflict(client, name):
    tensor = client.create(name, [[1], [2]])
    tensor[0], tensor[1] = tensor[1], tensor[0]
    tensor += 10
    assert np.asarray(tensor).tolist() == [[12], [11]]


@pytest.mark.parametrize(
    ("operation", "dtype"),
    [(name, "i4") for name in ("iadd", "isub", "imul", "iand", "ior", "ixor", "ilshift", "irshift")]
    + [("itruediv", "f4"), ("iand", "?"), ("ior", "?"), ("ixor", "?")],
)
def test_an_in_place_operator_writes_to_the_server(client, name, operation, dtype):
    array, other = np.array([[12, -7], [0, 5]]).astype(dtype), np.array([2, 1]).astype(dtype)
    tensor, apply = client.create(name, array), getattr(operator, operation)
    assert apply(tensor, other) is tensor
    assert np.array_equal(client[name], apply(array, other))


def test_an_in_place_operator_that_the_server_lacks_raises(client, name):
    tensor = client.create(name, [[5]])
    with pytest.raises(TypeError, match="cannot run on the server"):
        tensor @= np.array([[2]])
    assert tensor[0, 0] == 5


@pytest.mark.parametrize("shape", [(3, 2), (4, 4), (1, 1), (6,)])
def test_a_handle_follows_a_change_of_shape(client, server, name, shape):
    reader, writer = client.create(name, shape=(2, 3)), client[name]
    array = np.arange(np.prod(shape)).reshape(shape)
    server.client().upload(f"@{name}", array, overwrite=True)
    assert np.array_equal(reader[::-1], array[::-1])
    writer[-1] = array[-1] = 50
    assert np.array_equal(reader, array)


@pytest.mark.parametrize(("dtype", "shown"), [("i8", "int64"), ("i1", "int8")])
def test_a_handle_shows_numpys_name_for_its_dtype(client, name, dtype, shown):
    assert f"@{name}: {shown}[2, 3] on" in repr(client.create(name, shape=(2, 3), dtype=dtype))
