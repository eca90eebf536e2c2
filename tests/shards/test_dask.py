"""Whole-tensor work on a real dask.distributed cluster of local processes."""

import os

import dask.array
import distributed
import numpy as np
import psutil
import pytest
from clusters import Cluster

import tensorops

VALUES = np.arange(4000.0).reshape(100, 40)


@pytest.fixture(scope="module")
def workers(tmp_path_factory):
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            host="127.0.0.1",
            scheduler_port=0,
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            local_directory=str(tmp_path_factory.mktemp("dask")),
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_chunks_follow_the_shards(cluster, gateway, name):
    table = cluster.connect().create(name, VALUES)
    assert table.to_dask().chunks == ((34, 33, 33), (40,))
    assert table.to_dask(rows=20).chunks == ((17, 17, 17, 16, 17, 16), (40,))
    with dask.config.set({"array.chunk-size": 33 * 40 * 8}):
        assert table.to_dask().chunks == ((17, 17, 33, 33), (40,))
    assert tensorops.connect(gateway.address)[name].to_dask(rows=60).chunks == ((50, 50), (40,))


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 0), (2,)])
def test_small_and_empty_tensors(cluster, name, shape):
    table = cluster.connect().create(name, np.ones(shape, "i2"))
    array = table.to_dask()
    assert (array.shape, array.dtype) == (shape, "i2")
    dask.array.store(array + 1, table, scheduler="sync")
    assert np.array_equal(array.compute(scheduler="sync"), np.full(shape, 2))


def test_a_tensor_of_another_shape_is_noticed(cluster, name):
    array = cluster.connect().create(name, VALUES).to_dask()
    cluster.connect().create(name, VALUES[:90], overwrite=True)
    with pytest.raises(ValueError, match="another shape"):
        array.sum().compute(scheduler="sync")


def test_workers_read_and_write_the_shards_themselves(workers, tmp_path):
    (tmp_path / "token").write_text("secret\n")
    with Cluster(tmp_path, flags=["--token-file", str(tmp_path / "token")]) as cluster:
        client = cluster.connect(token_file=tmp_path / "token")
        table, other = client.create("t", VALUES), client.create("other", shape=(40, 100))
        array = table.to_dask(rows=5)
        assert array.sum().compute() == VALUES.sum()
        dask.array.store(array.T.astype("f4").rechunk((7, 30)), other, lock=False)
        dask.array.store(array - array.mean(axis=0).compute(), table, lock=False)
        assert table.to_dask().sum().compute() == 0
        assert np.array_equal(other, VALUES.T)
        assert np.array_equal(table, VALUES - VALUES.mean(axis=0))
        # However many tasks it ran, a worker has one connection to a shard.
        port = int(cluster.addresses[0].rpartition(":")[2])
        counts = [
            sum(c.pid == pid and c.raddr[1:] == (port,) for c in psutil.net_connections())
            for pid in workers.run(os.getpid).values()
        ]
        assert max(counts) == 1
