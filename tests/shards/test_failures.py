"""Writes are applied once on every shard, whatever fails."""

import asyncio
import contextlib
import os
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from client.proxy import Proxy
from clusters import MIB, cli

import tensorops
from support.server import binary
from support.waiting import eventually

ALL = np.arange(9)


def test_shards_killed_under_load_lose_and_double_nothing(own_cluster):
    gateway = own_cluster.gateway()
    own_cluster.connect().create("counts", shape=(60, 4), dtype="i8")
    addresses = [own_cluster.address, gateway.address] * 3
    calls = [0] * len(addresses)
    stop = threading.Event()

    def write(number):
        table = tensorops.connect(addresses[number], retry_time=120)["counts"]
        random, added = np.random.default_rng(number), np.zeros((60, 4), "i8")
        while not stop.is_set():
            ids, values = random.integers(0, 60, 12), random.integers(1, 1000, (12, 4))
            table.put(ids, values, combiner="add")
            np.add.at(added, ids, values)
            calls[number] += 1
        return added

    with ThreadPoolExecutor(len(addresses)) as pool:
        writers = [pool.submit(write, number) for number in range(len(addresses))]

        def await_writes():
            before = np.array(calls)
            eventually(lambda: all(calls > before + 2) or any(w.done() for w in writers))

        try:
            for victim in [*own_cluster.shards, gateway] * 2:
                await_writes()
                victim.kill()
                victim.start()
            await_writes()
        finally:
            stop.set()
    assert np.array_equal(own_cluster.connect()["counts"], sum(w.result() for w in writers))


def test_a_write_that_gives_up_names_the_shards_and_another_gateway_completes_it(own_cluster):
    gateways = [own_cluster.gateway("--shard-retry-time", "0s") for _ in range(2)]
    routes = [own_cluster.address, *(gateway.address for gateway in gateways)]
    direct, first, second = (tensorops.connect(route, retry_time=0) for route in routes)
    tables = [direct.create("t", shape=9, dtype="i4"), first["t"]]
    for table in tables:
        table.take([0])
    own_cluster.shards[1].kill()
    for number, table in enumerate(tables):
        said = rf'is on shards 0, 2 and may be on shard 1; .* request_id "id{number}"'
        with pytest.raises(tensorops.UnavailableError, match=said):
            table.put(ALL, 10**number, combiner="add", request_id=f"id{number}")
        # Rows on the other shards stay in service.
        assert table.take([0, 8]).tolist() == [[1, 1], [11, 11]][number]
    own_cluster.shards[1].start()
    second = tensorops.connect(second.address)
    for number in 0, 1, 1, 0:
        second.put("t", ALL, 10**number, combiner="add", request_id=f"id{number}")
    assert second["t"][:].tolist() == [11] * 9
    with pytest.raises(tensorops.InvalidArgumentError, match="a different request"):
        second.put("t", ALL, 5, combiner="add", request_id="id0")


@pytest.mark.parametrize(("rows", "added"), [(9, [1] * 9), (12, [1] * 9 + [0] * 3)])
def test_a_part_write_that_is_retried_on_a_new_tensor_is_applied_whole_and_once(
    own_cluster, rows, added
):
    old = own_cluster.connect(retry_time=0).create("t", shape=9, dtype="i4")
    old.take([0])
    own_cluster.shards[1].kill()
    with pytest.raises(tensorops.UnavailableError, match="may be on shard 1"):
        old.put(ALL, 1, combiner="add", request_id="add")
    own_cluster.shards[1].start()
    own_cluster.connect().delete("t")
    new = own_cluster.connect().create("t", shape=rows, dtype="i4")
    for _ in range(2):
        own_cluster.connect()["t"].put(ALL, 1, combiner="add", request_id="add")
        assert new[:].tolist() == added


def test_a_finished_write_is_not_applied_to_a_new_tensor(cluster, name):
    table = cluster.connect().create(name, shape=9, dtype="i4")
    table.put(ALL, 1, combiner="add", request_id=name)
    cluster.connect().create(name, shape=9, dtype="i4", overwrite=True)
    with pytest.raises(tensorops.InvalidArgumentError, match="a different request"):
        cluster.connect().put(name, ALL, 1, combiner="add", request_id=name)
    assert not table[:].any()


def test_a_client_with_old_labels_recognises_a_retry(cluster, name):
    outdated = cluster.connect().create(name, shape=9, dtype="i4")
    outdated.take([0])
    table = cluster.connect().create(name, shape=9, dtype="i4", overwrite=True)
    for each in table, outdated:
        each.put(ALL, 1, combiner="add", request_id=name)
    assert table[:].tolist() == [1] * 9


@pytest.mark.parametrize("replaced", [False, True])
def test_a_part_delete_is_completed_unless_the_tensor_is_new(own_cluster, replaced):
    gateway = own_cluster.gateway().client()
    gateway.upload("@t", ALL)
    # What a delete leaves that gave up after one shard.
    reached = own_cluster.shards[1].client()
    reached.delete("@.shard-rows/t")
    reached.delete("@.shard-label/t", request_id="id/delete/@t")
    if replaced:
        gateway.upload("@t", -ALL, overwrite=True)
    assert gateway.delete("@t", request_id="id").replayed == replaced
    assert gateway.names() == ["@t"] * replaced
    assert not replaced or np.array_equal(gateway.download("@t"), -ALL)


def test_a_delete_that_races_with_an_overwrite_leaves_all_or_nothing(cluster, name):
    creator, deleter = cluster.connect(), cluster.connect()
    with ThreadPoolExecutor() as pool:
        for _ in range(20):
            creator.create(name, ALL, overwrite=True, ephemeral=True)
            deleted = pool.submit(deleter.delete, name)
            with contextlib.suppress(tensorops.NotFoundError):
                creator.create(name, -ALL, overwrite=True, ephemeral=True)
            deleted.result()
            with contextlib.suppress(tensorops.NotFoundError):
                assert np.array_equal(deleter.copy(name), -ALL)


def test_a_shard_that_refuses_is_named_and_the_create_is_completed(own_cluster):
    small = own_cluster.shards[2]
    small.stop()
    small.flags = ["--memory-limit", "2MiB"]
    small.start()
    client = own_cluster.connect(retry_time=0)
    fill = {"shape": (9, MIB), "dtype": "u1", "value": 7, "request_id": "create"}
    with pytest.raises(tensorops.UnavailableError, match=r"0, 1 and is not on shard 2.* of memory"):
        client.create("t", **fill)
    with pytest.raises(tensorops.ConflictError, match="incomplete"):
        client.take("t", [0])
    small.stop()
    small.flags = []
    small.start()
    with ThreadPoolExecutor() as pool:
        # Another worker waits for longer than a request would.
        same = {"shape": (9, MIB), "dtype": "u1", "exist_ok": True}
        opened = pool.submit(lambda: own_cluster.connect().create("t", **same)[8, 1])
        time.sleep(2.2)
        client = tensorops.connect(own_cluster.gateway().address)
        table = client.create("t", **fill)
        assert opened.result() == 7
    table[:, 0] = 1
    assert client.create("t", **fill)[:, :2].tolist() == [[1, 7]] * 9


def test_a_repeated_create_or_delete_spares_a_later_tensor(gateway, name):
    client, tensor = gateway.client(), "@" + name
    first = {"request_id": name + "create", "if_versions": {tensor: 0}}
    assert not client.upload(tensor, ALL, **first).replayed
    assert client.upload(tensor, ALL, **first).replayed
    assert not client.delete(tensor, request_id=name + "delete").replayed
    assert client.delete(tensor, request_id=name + "delete").replayed
    client.upload(tensor, -ALL)
    assert client.upload(tensor, ALL, **first).replayed
    client.delete(tensor, request_id=name + "delete")
    assert np.array_equal(client.download(tensor), -ALL)


def test_a_bad_index_changes_no_shard(client, name):
    table = client.create(name, shape=(9, 2))
    with pytest.raises(tensorops.OutOfRangeError, match=r"indices\[2\] is 9, .* has size 9"):
        table.put([0, 4, 9], 1)
    assert not table[:].any()


@pytest.mark.parametrize("route", ["direct", "gateway"])
def test_a_download_that_loses_a_shard_midway_starts_over(own_cluster, tmp_path, route):
    values = np.arange(3 * MIB)
    own_cluster.connect().create("t", values, ephemeral=True)
    with Proxy(own_cluster.addresses[1]) as proxy:
        addresses = [own_cluster.addresses[0], proxy.address, own_cluster.addresses[2]]
        address = ",".join(addresses)
        if route == "gateway":
            address = own_cluster.gateway(addresses=addresses).address
        proxy.cut_once(lambda _: proxy.received > 4 * MIB)
        cli(address, "download", "t", tmp_path / "t.npy")
        assert proxy.cuts == 1
    assert np.array_equal(np.load(tmp_path / "t.npy"), values)


def test_an_upload_through_a_gateway_goes_on_after_a_lost_shard(own_cluster):
    values = np.arange(6 * MIB)
    with Proxy(own_cluster.addresses[2]) as proxy:
        gateway = own_cluster.gateway(addresses=[*own_cluster.addresses[:2], proxy.address])
        proxy.cut_once(lambda _: proxy.sent > 2 * MIB)
        tensorops.connect(gateway.address).create("t", values, ephemeral=True)
        assert proxy.cuts == 1
    assert np.array_equal(own_cluster.connect()["t"], values)


def test_a_timeout_and_a_cancellation_end_the_wait_for_a_shard(own_cluster):
    table = own_cluster.connect(retry_time=600).create("t", shape=9)
    through_gateway = tensorops.connect(own_cluster.gateway().address)["t"]
    for each in table, through_gateway:
        each.take([0])
    own_cluster.shards[0].kill()
    for each, timeout in (table, 0.3), (through_gateway, 2):
        with pytest.raises(tensorops.DeadlineError, match=r"may be on shards? 0"):
            each.put(ALL, 1, timeout=timeout)

    async def give_up():
        for call in table.aio.take(ALL), table._client.aio.tensors():
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(call, 0.1)

    asyncio.run(give_up())


@pytest.mark.parametrize("case", ["AnswersInOrder", "ARepeatedRead", "OnShards"])
def test_a_pipeline_keeps_its_order_through_dropped_connections(cluster, case):
    with Proxy(cluster.addresses[0]) as proxy:
        proxy.cut_once(lambda _: proxy.received > 3000)
        address = ",".join([proxy.address, *cluster.addresses[1:]])
        command = [binary("pipeline-test"), f"--gtest_filter=*.{case}*"]
        environment = os.environ | {"TENSOROPS_ADDRESS": address}
        subprocess.run(command, env=environment, check=True, timeout=120)
        assert proxy.cuts == 1
