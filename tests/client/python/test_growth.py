"""Appends and resizes, and what the handles of other processes then see."""

import asyncio
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorops
from support.waiting import await_reconnection

ROWS = np.arange(12, dtype="f4").reshape(6, 2)


@pytest.fixture
def elsewhere(proxy):
    """A client under another address, which shares nothing with `client`, as another process."""
    return tensorops.connect(proxy.address)


def test_append_gives_the_first_new_row_and_resize_cuts_or_adds_zeros(client, name):
    tensor = client.create(name, shape=(0, 2))
    assert [tensor.append(rows) for rows in (ROWS[:2], ROWS[:0], [[4, 5]])] == [0, 2, 2]
    assert client.append(name, tensor) == 3
    assert tensor.resize(2) is None
    tensor.resize(3)
    assert tensor.tolist() == [[0, 1], [2, 3], [0, 0]]


def test_a_copy_can_grow_while_the_tensor_stays(client, name):
    tensor = client.create(name, [1, 2])
    assert tensor.append([3], in_place=False).tolist() == [1, 2, 3]
    assert tensorops.local.resize([1, 2], 3).tolist() == [1, 2, 0]
    assert len(tensor) == 2


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (tensorops.InvalidArgumentError, lambda t: t.append([[1, 2, 3]])),
        (tensorops.InvalidArgumentError, lambda t: t.append([1, 2])),
        (tensorops.InvalidArgumentError, lambda t: t.append()),
        (TypeError, lambda t: t.append(np.full((1, 2), 0.5))),
        (OverflowError, lambda t: t.append([[1, 300]])),
        (tensorops.InvalidArgumentError, lambda t: t.resize(-1)),
        (tensorops.ResourceExhaustedError, lambda t: t.resize(2**50)),
        (ValueError, lambda t: t.resize()),
        (ValueError, lambda t: t.resize(None)),
        (TypeError, lambda t: t.resize(1.5)),
        (TypeError, lambda t: t.resize((3, 2))),
    ],
)
def test_bad_input_changes_nothing(client, name, error, call):
    tensor = client.create(name, np.int8([[1, 2]]))
    version = tensor.version
    with pytest.raises(error):
        call(tensor)
    assert (tensor.version, tensor.tolist()) == (version, [[1, 2]])


def test_concurrent_appenders_get_distinct_rows(client, name):
    tensor = client.create(name, shape=(0,), dtype="int64")
    with ThreadPoolExecutor(4) as pool:
        firsts = list(pool.map(lambda number: tensor.append([number] * 2), range(100)))
    assert sorted(firsts) == list(range(0, 200, 2))
    assert tensor[firsts].tolist() == tensor[np.add(firsts, 1)].tolist() == list(range(100))


def test_a_retried_append_gets_its_first_answer(client, elsewhere, proxy, name):
    tensor = client.create(name, [0])
    behind_proxy = elsewhere[name]
    proxy.cut_once(lambda _: len(tensor) == 2 and tensor.append([2]))
    assert (behind_proxy.append([1]), proxy.cuts) == (1, 1)
    assert [tensor.append([3], request_id=name) for _ in range(2)] == [3, 3]
    assert tensor.tolist() == [0, 1, 2, 3]


def test_an_unknown_write_is_settled_after_the_tensor_has_grown(client, proxy, name):
    tensor = client.create(name, [0])
    through_proxy = tensorops.connect(proxy.address, retry_time=0)
    behind_proxy = through_proxy[name]
    proxy.cut_once(lambda _: tensor[0] == 1)
    with pytest.raises(ConnectionError) as caught:
        behind_proxy.write(-1, 1, combiner="add")
    tensor.append([0])
    await_reconnection(through_proxy.info)
    assert len(behind_proxy) == 2
    behind_proxy.write(-1, 1, combiner="add", request_id=caught.value.request_id)
    assert tensor.tolist() == [1, 0]


def appended(client, name):
    client[name].append(ROWS[3:])
    return ROWS


def cut(client, name):
    client[name].resize(2)
    return ROWS[:2]


def renamed(client, name):
    client.create(name + "-new", ROWS[1:], dtype="f8")
    client.rename({name: name + "-old", name + "-new": name})
    return ROWS[1:].astype("f8")


def rolled_back(client, name):
    client.rollback(name)
    return ROWS[:5]


def assign(key):
    def use(array):
        array[key] = -1
        return np.asarray(array)

    return use


USES = {
    "len": len,
    "shape": lambda t: t.shape,
    "size": lambda t: t.size,
    "last row": lambda t: t[-1],
    "new rows": lambda t: t[3:],
    "column": lambda t: t[:, 1],
    "ids": lambda t: t[np.array([-1])],
    "list of ids": lambda t: t[[-1]],
    "loop": list,
    "reversed": lambda t: list(reversed(t)),
    "array": np.asarray,
    "sum": lambda t: t.sum(0),
    "pickle": lambda t: len(pickle.loads(pickle.dumps(t))),
    "write to the last row": assign(-1),
    "write to new rows": assign(np.s_[3:]),
    "write to all": assign(...),
    "in place": lambda t: np.asarray(np.add(t, 1, out=t)),
}


@pytest.mark.parametrize("change", [appended, cut, renamed, rolled_back])
@pytest.mark.parametrize("is_own", [True, False])
def test_no_handle_acts_on_a_stale_shape(client, elsewhere, name, change, is_own):
    for number, (label, use) in enumerate(USES.items()):
        each = f"{name}/{number}/"
        client.create(each, ROWS[:5])
        client.snapshot(each, each)
        client.resize(each, 3)
        handle = client[each]
        expected = change(client if is_own else elsewhere, each)
        client.delete_snapshot(each)
        np.testing.assert_array_equal(use(handle), use(expected.copy()), label)


def test_an_update_takes_the_dtype_of_a_tensor_that_was_swapped_in(client, elsewhere, name):
    handle = client.create(name, shape=(1, 2), dtype="f2")
    renamed(elsewhere, name)
    assert handle.append([[0.1, 1e10]]) == 5
    assert handle[5].tolist() == [0.1, 1e10]


class CountedConnection:
    """Counts a client's calls, and runs `before_execute` ahead of each request."""

    def __init__(self, client, before_execute=lambda: None):
        self.calls, self._connection, self._before_execute = [], client._connect(), before_execute
        client._connection = self

    def __getattr__(self, method):
        self.calls.append(method)
        if method == "execute":
            self._before_execute()
        return getattr(self._connection, method)


def test_a_lookup_stays_one_call_after_appends(client, elsewhere, name):
    handle = elsewhere.create(name, ROWS[:3])
    handle.append(ROWS[3:4])
    client.append(name, ROWS[4:])
    connection = CountedConnection(elsewhere)
    assert np.array_equal(handle[np.array([5, 0])], ROWS[[5, 0]])
    assert connection.calls == ["execute"]


def test_calls_finish_though_an_append_comes_before_each_of_their_tries(client, elsewhere, name):
    tensor = client.create(name, [[0, 0]])
    handle = elsewhere[name]
    CountedConnection(elsewhere, lambda: tensor.append([[len(tensor)] * 2]))
    assert handle[0].tolist() == [0, 0]
    before = len(tensor)
    assert before - 1 <= handle[-1, 0] < len(tensor)
    column = handle[:, 0].tolist()
    assert column == list(range(len(column))) and len(column) > before
    assert len(list(handle)) > len(column)
    handle[1] = -1
    handle += 1
    assert tensor[:3, 0].tolist() == [1, 0, 3]
    with pytest.raises(tensorops.ConflictError):
        handle[-1] += 1


def test_a_growing_tensor_that_is_swapped_is_not_read_with_its_old_width(client, elsewhere, name):
    tensor = client.create(name, ROWS)
    handle = elsewhere[name]
    wider = np.ones((20, 3), "f4")
    changes = [lambda: client.create(name, wider, overwrite=True)] + [
        lambda: tensor.append(ROWS[:1])
    ] * 2
    CountedConnection(elsewhere, lambda: changes and changes.pop()())
    assert handle[0].tolist() == [1, 1, 1]


def test_a_whole_read_finishes_though_a_swap_comes_before_each_try(client, elsewhere, name):
    other = client.create(name + "-other", ROWS).name
    handle = elsewhere.create(name, [1])
    CountedConnection(elsewhere, lambda: client.rename({name: other, other: name}))
    assert np.array_equal(handle[:], client[name])


def test_a_batch_appends_resizes_and_changes_attributes_or_does_nothing(client, name):
    features, labels = client.create(name, ROWS[:2]), client.create(name + "-labels", [7])

    def fill(batch):
        batch.append([1], [2])
        firsts = batch.append(features, ROWS[2:]), batch.append(labels, [8, 9])
        batch.resize(labels, 2)
        batch.attrs(features)["rows"] = 6
        return firsts

    failing = client.batch()
    unplaced, _ = fill(failing)
    failing.take(labels, [2])
    with pytest.raises(IndexError):
        failing.run()
    with pytest.raises(RuntimeError, match="run their batch"):
        int(unplaced)
    assert (len(features), len(labels), features.attrs) == (2, 1, {})

    with client.batch() as batch:
        firsts = fill(batch)
    assert [first.value for first in firsts] == [2, 1]
    assert np.array_equal(features[firsts[0] :], ROWS[2:])
    assert (labels.tolist(), features.attrs) == ([7, 8], {"rows": 6})


def test_asyncio_appends_and_resizes(client, name):
    async def main():
        tensor = await client.aio.create(name, [0])
        firsts = await asyncio.gather(*(tensor.aio.append([1]) for _ in range(5)))
        await tensor.aio.resize(9)
        return sorted(firsts), await tensor.aio.shape()

    assert asyncio.run(main()) == ([1, 2, 3, 4, 5], (9,))
