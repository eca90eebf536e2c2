"""Renames and snapshots."""

import asyncio
from datetime import UTC, datetime

import numpy as np
import pytest

import tensorops


def test_a_swap_moves_values_and_attributes_and_leaves_the_handles(client, name):
    live, new = client.create(name, [1]), client.create(name + "-new", np.ones((2, 2), "f4"))
    new.attrs["model"] = "v2"
    client.rename({live: new.name, new.name: live})
    assert (live.dtype, live.ndim, live.attrs) == ("f4", 2, {"model": "v2"})
    assert (new.tolist(), new.attrs) == ([1], {})


@pytest.mark.parametrize(
    ("error", "names"),
    [
        (tensorops.AlreadyExistsError, lambda a, b: {a: b}),
        (tensorops.NotFoundError, lambda a, b: {a: a + "2", a + "-missing": a}),
        (tensorops.InvalidArgumentError, lambda a, b: {a: a + "2", b: a + "2"}),
        (tensorops.InvalidArgumentError, lambda a, b: {a: ""}),
        (ValueError, lambda a, b: {a: a + "2", "@" + a: a + "3"}),
        (TypeError, lambda a, b: {a: 7}),
        (TypeError, lambda a, b: [a, b]),
    ],
)
def test_a_bad_rename_changes_nothing(client, name, error, names):
    a, b = (client.create(name + suffix, [0]).name for suffix in "ab")
    with pytest.raises(error):
        client.rename(names(a, b))
    assert [tensor.name for tensor in client.tensors(name)] == [a, b]


def test_a_swap_whose_answer_is_lost_happens_once(client, proxy, name):
    a, b = client.create(name + "a", [1]), client.create(name + "b", [2])
    swap = {a.name: b.name, b.name: a.name}
    proxy.cut_once(lambda _: a[0] == 2)
    tensorops.connect(proxy.address).rename(swap)
    assert (proxy.cuts, a[0]) == (1, 2)

    proxy.cut_once(lambda _: a[0] == 1)
    with pytest.raises(ConnectionError) as caught:
        tensorops.connect(proxy.address, retry_time=0).rename(swap)
    assert caught.value.outcome == "unknown"
    client.rename(swap, request_id=caught.value.request_id)
    assert a[0] == 1


def test_a_rollback_puts_back_values_shapes_and_attributes(client, name):
    table, gone = client.create(name + "/table", [1, 2]), client.create(name + "/gone", 0.5)
    table.attrs["step"] = 1
    before = datetime.now(UTC)
    client.snapshot(name, prefix=name + "/")
    [listed] = [snapshot for snapshot in client.snapshots() if snapshot.name == name]
    assert (listed.prefix, listed.tensors, listed.bytes) == (name + "/", 2, 24)
    assert before <= listed.time <= datetime.now(UTC)

    client.create(table.name, np.zeros((3, 1), "f4"), overwrite=True)
    client.delete(gone)
    later = client.create(name + "/later", [3])
    client.clone_snapshot(name, "old/")
    assert (client["old/" + table.name].tolist(), table.dtype) == ([1, 2], "f4")
    with pytest.raises(tensorops.ConflictError):
        client.rollback(name, if_versions={table: table.version + 1})
    client.rollback(name)
    assert (table.dtype, table.tolist(), table.attrs) == ("i8", [1, 2], {"step": 1})
    assert (gone.tolist(), later.tolist()) == (0.5, [3])

    for call in lambda: client.snapshot(name), lambda: client.clone_snapshot(name, "old/"):
        with pytest.raises(tensorops.AlreadyExistsError):
            call()
    client.delete_snapshot(name)
    assert name not in [snapshot.name for snapshot in client.snapshots()]


def test_an_unknown_snapshot_has_a_cause_of_its_own(client, name):
    for call in client.rollback, client.delete_snapshot, lambda n: client.clone_snapshot(n, "x/"):
        with pytest.raises(tensorops.NotFoundError, match=name) as caught:
            call(name)
        assert (caught.value.cause, caught.value.outcome) == ("no_such_snapshot", "not_applied")
    with pytest.raises(TypeError, match="overwrite"):
        client.snapshot(name, overwrite=True)


def test_asyncio_has_the_same_calls(client, name):
    async def main():
        await client.aio.create(name, [1])
        await client.aio.snapshot(name, name)
        await client.aio.rename({name: name + "-moved"})
        await client.aio.rollback(name)
        await client.aio.clone_snapshot(name, name + "/")
        assert name in [snapshot.name for snapshot in await client.aio.snapshots()]
        await client.aio.delete_snapshot(name)

    asyncio.run(main())
    assert [t.name for t in client.tensors(name)] == [name, name + "-moved", f"{name}/{name}"]
