"""Whatever has happened to the shards or their list, no client gets wrong rows."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from clusters import Cluster, cli

import tensorops

ROWS = np.arange(18.0).reshape(9, 2)
ALL = np.arange(9)


def calls_on(client, name):
    yield lambda: client.take(name, [0])
    yield lambda: client.put(name, [0], -1.0)
    yield lambda: client.copy(name)


@pytest.mark.parametrize("order", [(1, 0, 2), (0, 2, 1), (0, 1), (0,), (0, 1, 2, 3)])
def test_another_list_is_an_error(cluster, single, name, order):
    cluster.connect().create(name, ROWS)
    addresses = [[*cluster.addresses, single.address][i] for i in order]
    client = tensorops.connect(addresses)
    creates = lambda: client.create(name, ROWS, overwrite=True)  # noqa: E731
    adds = lambda: client.create(name + "new", ROWS)  # noqa: E731
    for call in *calls_on(client, name), creates, adds, client.tensors, lambda: client.delete(name):
        with pytest.raises(tensorops.ConflictError, match=r"as shard \d of 3.*same order"):
            call()
    assert np.array_equal(cluster.connect()[name], ROWS)


def test_one_server_under_two_addresses_is_an_error(own_cluster):
    first, second, _ = own_cluster.addresses
    client = tensorops.connect([first, second, first.replace("127.0.0.1", "localhost")])
    with pytest.raises(tensorops.Error, match="as shard 0 of 3"):
        client.create("t", ROWS)


def test_a_shard_of_another_cluster_is_an_error(cluster, own_cluster, name):
    cluster.connect().create(name, ROWS)
    own_cluster.connect().create(name, -ROWS)
    client = tensorops.connect([*cluster.addresses[:2], own_cluster.addresses[2]], retry_time=0)
    for call in calls_on(client, name):
        with pytest.raises(
            tensorops.ConflictError, match=r"shard 2 .* another tensor of that name"
        ):
            call()


def test_servers_that_trade_addresses_are_noticed_by_an_open_client(own_cluster):
    table = own_cluster.connect().create("t", ROWS)
    assert np.array_equal(table[ALL], ROWS)
    a, b = own_cluster.shards[1:]
    a.stop(), b.stop()
    a.data_dir, b.data_dir = b.data_dir, a.data_dir
    a.start(), b.start()
    with pytest.raises(tensorops.ConflictError, match="same order"):
        table[ALL]


def test_a_client_of_one_shard_does_not_see_the_tensor(cluster, name):
    cluster.connect().create(name, ROWS)
    with pytest.raises(tensorops.NotFoundError):
        tensorops.connect(cluster.addresses[0]).take(name, [0])


@pytest.mark.parametrize("lost", [0, 2])
def test_an_emptied_shard_is_an_error_until_the_tensor_is_replaced(own_cluster, tmp_path, lost):
    opened = own_cluster.connect(retry_time=0.5).create("t", ROWS)
    assert np.array_equal(opened[ALL], ROWS)
    own_cluster.empty(lost)
    client = own_cluster.connect(retry_time=0)
    for call in *calls_on(client, "t"), lambda: opened[ALL]:
        with pytest.raises(tensorops.ConflictError, match=rf"incomplete: shard {lost} .* no part"):
            call()
    with pytest.raises((tensorops.ConflictError, tensorops.AlreadyExistsError)):
        client.create("t", ROWS)
    backup = "--retry-time", 0, "backup", tmp_path / "backup"
    assert "incomplete" in cli(own_cluster.address, *backup, code=4)
    client.create("t", -ROWS, overwrite=True)
    assert np.array_equal(opened[ALL], -ROWS)


def test_half_a_delete_is_an_error_and_can_be_finished(cluster, name):
    client = cluster.connect(retry_time=0)
    table = client.create(name, ROWS)
    cluster.shards[1].client().delete(f"@.shard-rows/{name}")
    with pytest.raises(tensorops.ConflictError, match="incomplete"):
        table[ALL]
    assert name in client
    client.delete(name)
    for shard in cluster.shards:
        assert not [stored for stored in shard.client().names() if name in stored]


def test_rows_that_do_not_match_their_label_are_an_error(cluster, name):
    table = cluster.connect().create(name, ROWS)
    cluster.shards[1].client().upload(f"@.shard-rows/{name}", np.zeros((3, 5)), overwrite=True)
    with pytest.raises(tensorops.Error, match="not of the type that their label gives"):
        table[ALL]


@pytest.mark.parametrize("rows", [3, 9, 30])
def test_a_tensor_that_another_client_replaces_is_followed(cluster, client, name, rows):
    table = client.create(name, ROWS)
    other = cluster.connect()
    for round_number, delete in enumerate([False, True]):
        table.take([0])
        if delete:
            other.delete(name)
        values = np.arange(2.0 * (rows + round_number)).reshape(-1, 2) + 100
        other.create(name, values, overwrite=True)
        table.put([-1, 0], 1.0, combiner="add", wrap_negative=True)
        values[[-1, 0]] += 1
        assert np.array_equal(table.take(np.arange(len(values))), values)


def test_of_racing_creates_one_wins_everywhere(cluster, name):
    clients = [cluster.connect() for _ in range(4)]

    def create(tensor, number, **options):
        return clients[number].create(tensor, np.full((6, 2), number), ephemeral=True, **options)

    with ThreadPoolExecutor(4) as pool:
        for trial in range(15):
            tensor = f"{name}{trial}"
            seen = pool.map(lambda i, t=tensor: create(t, i, exist_ok=True)[:], range(4))
            assert len(np.unique(list(seen))) == 1
            list(pool.map(lambda i, t=tensor: create(t, i, overwrite=True), range(4)))
            assert len(np.unique(clients[0][tensor])) == 1


def test_a_shard_moves_by_backup_and_restore(own_cluster, tmp_path):
    table = own_cluster.connect().create("t", ROWS)
    assert np.array_equal(table[ALL], ROWS)
    cli(own_cluster.addresses[0], "backup", tmp_path / "one")
    own_cluster.empty(0)
    cli(own_cluster.addresses[0], "restore", tmp_path / "one")
    table.put(ALL, 1.0, combiner="add")
    assert np.array_equal(table[ALL], ROWS + 1)


def test_the_shard_count_changes_by_backup_and_restore(own_cluster, tmp_path):
    tensors = {"rows": ROWS, "scalar": np.float32(2), "empty": np.zeros((0, 4), "u1")}
    for name, values in tensors.items():
        own_cluster.connect().create(name, values)
    cli(own_cluster.address, "backup", tmp_path / "all")
    with Cluster(tmp_path / "new", 2) as smaller:
        cli(smaller.address, "restore", tmp_path / "all")
        restored = {tensor.name: np.asarray(tensor) for tensor in smaller.connect().tensors()}
    np.testing.assert_equal(restored, tensors)
