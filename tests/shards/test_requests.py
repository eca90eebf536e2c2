"""What a request on sharded tensors may be."""

import asyncio
import pickle

import numpy as np
import pytest
from clusters import Cluster

import tensorops

ROWS = np.arange(30, dtype="f4").reshape(10, 3)


def test_each_shard_holds_a_range_of_rows(cluster, client, name):
    client.create(name, ROWS)
    for shard, rows in zip(cluster.shards, (ROWS[:4], ROWS[4:7], ROWS[7:]), strict=True):
        assert np.array_equal(shard.client().download(f"@.shard-rows/{name}"), rows)


def test_the_catalogue_shows_whole_tensors(client, name):
    client.create(name + "/b", ROWS)
    client.create(name + "/a", np.int8(3), ephemeral=True)
    listed = [(t.name, t.shape, t.dtype, t.ephemeral) for t in client.tensors(name)]
    assert listed == [(name + "/a", (), "i1", True), (name + "/b", (10, 3), "f4", False)]
    table = client[name + "/b"]
    before = table.version
    table[9] = 0
    assert table.version != before
    with pytest.raises(tensorops.AlreadyExistsError):
        client.create(name + "/b", ROWS)
    with pytest.raises(tensorops.AlreadyExistsError, match=r"step 0 \(fill\).*set overwrite"):
        client.fill(dtype="f4", shape=[2], out=table)
    stored = client.info()["stored_tensors"]
    client.delete(table)
    assert [tensor.name for tensor in client.tensors(name)] == [name + "/a"]
    assert client.info()["stored_tensors"] == stored - 1
    for call in lambda: table[[0]], lambda: client.delete(table), lambda: client[table.name]:
        with pytest.raises(tensorops.NotFoundError):
            call()


def test_a_listing_has_pages(client, gateway, name):
    for i in range(5):
        client.create(f"{name}{i}", shape=[i], ephemeral=True)
    names, token = [], ""
    for size in 2, 2, 1:
        page = gateway.client().unary("ListTensors", prefix=name, page_size=2, page_token=token)
        assert len(page.tensors) == size
        names, token = names + [tensor.name for tensor in page.tensors], page.next_page_token
    assert (names, token) == ([f"@{name}{i}" for i in range(5)], "")


def dependent_reads(batch, table):
    batch.take(batch.take(table, [1, 2]), [0])


def two_writes(batch, table):
    batch.put(table, [0], 1)
    batch.put(table, [9], 1)


def read_and_write(batch, table):
    batch.take(table, [0])
    batch.put(table, [9], 1)


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (dependent_reads, "an earlier step reads.*independent reads"),
        (two_writes, "another step follows.*one write"),
        (read_and_write, "also reads"),
        (lambda batch, table: batch.reduce(table, [0]), r"\(reduce\).*does not run on a sharded"),
        (lambda batch, table: batch.put(table, [0], 1, in_place=False), "only in place"),
        (lambda batch, table: batch.take(table, [0], out="other"), "stores what it reads"),
        (lambda batch, table: batch.take([1, 2], table), "indices.*must be sent"),
    ],
)
def test_other_requests_are_refused_with_the_reason(client, name, build, reason):
    table = client.create(name, ROWS)
    for finish in tensorops.Batch.infer, tensorops.Batch.run:
        batch = client.batch()
        build(batch, table)
        with pytest.raises(tensorops.InvalidArgumentError, match=reason):
            finish(batch)
    assert np.array_equal(table, ROWS)


def test_versions_are_refused(client, name):
    table = client.create(name, ROWS)
    versions = {table: table.version}
    for call in table.take, lambda ids, **options: table.put(ids, 1, **options):
        with pytest.raises(tensorops.InvalidArgumentError, match="if_versions is not available"):
            call([0], if_versions=versions)
    with pytest.raises(tensorops.InvalidArgumentError, match="if_versions is not available"):
        client.delete(table, if_versions=versions)
    with pytest.raises(tensorops.InvalidArgumentError, match=r"is sharded.*Use put"):
        table[[0, 9]] += 1
    assert np.array_equal(table, ROWS)


def test_one_scatter_updates_two_tables(client, single, name):
    def adagrad(old, new):
        total = old[1] + new[1] * new[1]
        return old[0] - new[0] / np.sqrt(total), total

    found = []
    for each in client, single:
        tables = [each.create(name + suffix, ROWS + 1) for suffix in "ab"]
        numbers = {"update_window_dims": 1, "inserted_window_dims": 0}
        numbers["scatter_dims_to_operand_dims"] = 0
        ids = [[9], [0], [9], [5]]
        each.scatter(tables, ids, [ROWS[:4]] * 2, combiner=adagrad, **numbers)
        found.append(np.array(tables))
    assert np.array_equal(*found)
    assert not np.array_equal(found[0][0], ROWS + 1)


def test_a_mean_does_not_overflow(client, name):
    halves = client.create(name + "h", np.full((3000, 2), 60000, "f2"))
    assert halves.bag([np.arange(3000)], combiner="mean").tolist() == [[60000, 60000]]
    integers = client.create(name + "i", np.array([2**63 - 1, 2**63 - 2, 2**63 - 9]))
    assert integers.bag([[0, 1, 2, 0]], combiner="mean").tolist() == [2**63 - 4]


def test_requests_without_stored_tensors_run_too(client, name):
    assert client.take(ROWS, [1], axis=1).tolist() == ROWS[:, [1]].tolist()
    assert not np.shares_memory(client.copy(ROWS), ROWS)
    client.transpose(ROWS, [1, 0], out=name)
    assert np.array_equal(client[name], ROWS.T)


def test_out_replaces_a_tensor_only_on_request(client, name):
    for _ in range(2):
        client.copy(ROWS, out=name, request_id=name)
    table = client[name]
    with pytest.raises(tensorops.AlreadyExistsError, match="overwrite=True"):
        client.copy(-ROWS, out=name)
    assert np.sum(table) == ROWS.sum()
    client.copy(ROWS[:4], out=name, overwrite=True)
    assert len(table) == 4
    client.copy(-ROWS[:4], out=table)
    assert np.array_equal(list(table), -ROWS[:4])
    assert np.take(table, -1) == -11


def test_infer_gives_whole_shapes(client, name):
    batch = client.batch()
    batch.slice(client.create(name, ROWS), [1, 0], [9, 2])
    assert batch.infer()["outputs"][0]["shape"] == [8, 2]


def test_handles_pickle_and_await(client, name):
    table = pickle.loads(pickle.dumps(client.create(name, ROWS)))

    async def read():
        return await asyncio.gather(*(table.aio[np.array([i, 9 - i])] for i in range(10)))

    assert np.array_equal(asyncio.run(read()), [ROWS[[i, 9 - i]] for i in range(10)])


@pytest.mark.parametrize("count", [1, 5])
def test_other_shard_counts(tmp_path, count):
    with Cluster(tmp_path, count) as cluster:
        cluster.connect().create("t", ROWS)[[9, 0]] = -1
        table = tensorops.connect(cluster.gateway().address)["t"]
        assert table[::-1, 0].tolist() == [-1, *ROWS[8:0:-1, 0], -1]


@pytest.mark.parametrize(
    ("address", "reason"),
    [("127.0.0.1:1,,127.0.0.1:2", "has a gap"), ("127.0.0.1:1, 127.0.0.1:1", "twice")],
)
def test_a_bad_list_is_refused(address, reason):
    with pytest.raises(tensorops.InvalidArgumentError, match=reason):
        tensorops.connect(address).info()
