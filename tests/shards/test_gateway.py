"""The gateway as a server: its start, health, access and memory."""

import contextlib
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from clusters import MIB, Cluster, cli

import tensorops
from support.grpc_client import session_messages
from support.server import Refused, Server, StartFailed, binary

ROWS = np.arange(18, dtype="i4").reshape(9, 2)


def test_any_grpc_client_can_use_it(gateway, name):
    client, tensor = gateway.client(), "@" + name
    client.upload(tensor, ROWS)
    ids = [{"name": "ids", "dtype": "DTYPE_I64", "shape": [2], "ints": [8, 0]}]
    take = {"take": {"operand": tensor, "indices": "ids"}}
    assert client.execute(inputs=ids, steps=[take], readable=True).output == [16, 17, 0, 1]
    with pytest.raises(Refused, match=r'NOT_FOUND.*"@absent"'):
        client.download("@absent")


@pytest.mark.parametrize("readable", [False, True])
def test_large_outputs_come_in_order_among_others(gateway, name, readable):
    client, tensor, values = gateway.client(), "@" + name, np.arange(MIB).reshape(-1, 4)
    client.upload(tensor, values, ephemeral=True)
    last = len(values) - 1
    backwards = {"offsets": [last, 1], "sizes": [last + 1, 3], "strides": [-1, 1]}
    nothing = {"start_indices": [0, 0], "limit_indices": [0, 4]}
    steps = [
        {"take": {"operand": tensor, "indices": "ids"}, "results": ["rows"]},
        {"subview": {"operand": tensor, **backwards}, "results": ["backwards"]},
        {"slice": {"operand": tensor, **nothing}, "results": ["nothing"]},
    ]
    names = ["rows", tensor, "nothing", "backwards", "ids"]
    reply = client.execute(inputs={"ids": [last, 0]}, steps=steps, outputs=names, readable=readable)
    expected = [values[[last, 0]], values, [] if readable else values[:0]]
    expected += [values[::-1, 1:], [last, 0]]
    np.testing.assert_equal(reply.outputs, dict(zip(names, expected, strict=True)))


@pytest.mark.parametrize("combiner", ["COMBINER_ADD", "COMBINER_MEAN"])
def test_bf16_duplicates_round_as_on_one_server(cluster, gateway, name, combiner):
    random, tensor = np.random.default_rng(0), "@" + name
    inputs = {"ids": random.integers(0, 9, 500), "x": random.normal(size=(500, 3))}
    put = {"operand": tensor, "indices": "ids", "updates": "halves", "combiner": combiner}
    steps = [
        {"convert": {"operand": "x", "dtype": "DTYPE_BF16"}, "results": ["halves"]},
        {"put": put, "results": [tensor]},
    ]
    fill = {"fill": {"dtype": "DTYPE_BF16", "shape": [9, 3]}, "results": [tensor]}
    bits = []
    for client in gateway.client(), cluster.shards[0].client():
        client.execute(steps=[fill])
        client.execute(inputs=inputs, steps=steps)
        bits.append(client.download(tensor))
        client.delete(tensor)
    assert bits[0].all()
    assert np.array_equal(*bits)


def test_it_starts_before_its_shards_and_is_healthy_without_them(own_cluster):
    for shard in own_cluster.shards:
        shard.stop()
    gateway = own_cluster.gateway("--shard-retry-time", "60s", metrics="127.0.0.1:0")
    with ThreadPoolExecutor() as pool:
        created = pool.submit(tensorops.connect(gateway.address).create, "t", ROWS)
        assert gateway.client().health() == "SERVING"
        assert gateway.metrics()
        assert "shard 0" in cli(own_cluster.address, "health", code=8)
        for shard in own_cluster.shards:
            shard.start()
        assert np.array_equal(created.result(), ROWS)
    assert "SERVING" in cli(own_cluster.address, "health")
    assert not gateway.data_dir.exists()


def test_a_download_that_waits_for_a_shard_holds_up_nobody(own_cluster):
    gateway = own_cluster.gateway("--shard-retry-time", "60s")
    table = tensorops.connect(gateway.address).create("t", np.arange(3 * MIB))
    table.take([0])
    own_cluster.shards[2].kill()
    with gateway.client().session() as session:
        session.send(session_messages(outputs=["@t"]))
        received = 0
        while received < 16 * MIB:
            received += len(next(session.call).data)
        for _ in range(10):
            assert gateway.client().health() == "SERVING"
            assert table.take([5]) == 5
            time.sleep(0.05)


def test_tokens_and_tls_towards_the_shards(tmp_path):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    command += " -subj /CN=shard -addext subjectAltName=DNS:shard.test -keyout key -out cert"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    key, cert, inner, outer = (str(tmp_path / file) for file in ("key", "cert", "inner", "outer"))
    (tmp_path / "inner").write_text("read-only looks\nread-write inner\n")
    (tmp_path / "outer").write_text("read-only reader\nread-write writer\n")
    secure = ["--tls-cert", cert, "--tls-key", key, "--tls-client-ca", cert, "--token-file", inner]
    tls = ["--shard-tls-ca", cert, "--shard-tls-cert", cert, "--shard-tls-key", key]
    tls += ["--shard-tls-server-name", "shard.test"]
    with Cluster(tmp_path, 2, secure) as cluster:
        address = cluster.gateway(*tls, "--shard-token-file", inner, "--token-file", outer).address
        tensorops.connect(address, token="writer").create("t", ROWS)
        table = tensorops.connect(address, token="reader")["t"]
        assert np.array_equal(table, ROWS)
        with pytest.raises(tensorops.AccessError, match="read-only"):
            table[0] = 1
        with pytest.raises(tensorops.AccessError):
            tensorops.connect(address, token="inner")["t"]
        with pytest.raises(tensorops.AccessError, match=r"shard 0 .* needs a token"):
            tensorops.connect(cluster.gateway(*tls).address)["t"]


@pytest.mark.parametrize(
    ("shards", "reason"),
    [("", "empty"), ("nonsense", "HOST:PORT"), ("127.0.0.1:1,127.0.0.1:1", "twice")],
)
def test_a_bad_list_stops_the_start(tmp_path, shards, reason):
    with pytest.raises(StartFailed, match=reason):
        Server(tmp_path / "data", "--shards", shards).start()


def test_the_list_may_come_from_the_environment(cluster, tmp_path, name):
    cluster.connect().create(name, ROWS)
    with Server(
        tmp_path / "data", environment={"TENSOROPS_SERVER_SHARDS": cluster.address}
    ) as gateway:
        assert np.array_equal(gateway.client().download("@" + name), ROWS)


def peak_of_cli(address, *arguments):
    """Its resident bytes. A small process starts it, since a child inherits its parent's peak."""
    measure = "import os, sys; child = os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]);"
    measure += "_, status, usage = os.wait4(child, 0); print(usage.ru_maxrss); sys.exit(status)"
    command = [sys.executable, "-S", "-c", measure, binary("tensorops"), "--address", address]
    done = subprocess.run([*command, *arguments], capture_output=True, check=True, timeout=300)
    return 1024 * int(done.stdout.split()[-1])


def test_a_tensor_larger_than_any_process_is_stored_and_queried(tmp_path):
    shape, size = (48 * 1024, 1024), 192 * MIB
    source = np.lib.format.open_memmap(tmp_path / "in.npy", "w+", "i4", shape)
    np.add(np.arange(shape[0])[:, None] * 1024, np.arange(1024), out=source, casting="unsafe")
    ids = np.random.default_rng(0).integers(0, shape[0], (4, 50))
    with Cluster(tmp_path, flags=["--memory-limit", "96MiB"]) as cluster:
        with pytest.raises(tensorops.ResourceExhaustedError):
            tensorops.connect(cluster.addresses[0]).create("t", shape=shape, dtype="i4")
        gateway = cluster.gateway("--memory-limit", "32MiB")
        peaks = []
        for address, flags in (cluster.address, []), (gateway.address, ["--ephemeral"]):
            peaks.append(peak_of_cli(address, "upload", "t", tmp_path / "in.npy", *flags))
            table = tensorops.connect(address)["t"]
            assert np.array_equal(table[ids], source[ids])
            assert np.array_equal(table.bag(ids, combiner="max"), source[ids].max(1))
            peaks.append(peak_of_cli(address, "download", "t", tmp_path / "out.npy"))
            assert np.array_equal(np.load(tmp_path / "out.npy", mmap_mode="r"), source)
            cli(address, "rm", "t")
        peaks += [server.peak_resident_bytes() for server in (gateway, *cluster.shards)]
    for file in "in.npy", "out.npy":
        (tmp_path / file).unlink()
    if not os.environ.get("TENSOROPS_SANITIZE"):
        assert max(peaks) < size * 3 // 4, peaks


def test_requests_past_its_memory_are_refused_and_it_goes_on(cluster, name):
    gateway = cluster.gateway("--memory-limit", "32MiB")
    values = np.arange(9 * 1024, dtype="i4").reshape(9, 1024)
    table = tensorops.connect(gateway.address).create(name, values, ephemeral=True)
    ids = np.arange(16 * 1024) % 9
    for call in table.take, lambda ids: table.put(ids, values[ids]):
        with pytest.raises(tensorops.ResourceExhaustedError) as refusal:
            call(ids)
        assert not refusal.value.retry_later

    def load(_):
        with contextlib.suppress(tensorops.ResourceExhaustedError):
            table.put(ids[:2048], values[ids[:2048]])
            return np.array_equal(table.take(ids[:2048]), values[ids[:2048]])

    with ThreadPoolExecutor(16) as pool:
        assert set(pool.map(load, range(32))) - {None} == {True}
    assert np.array_equal(table, values)
    if not os.environ.get("TENSOROPS_SANITIZE"):
        assert gateway.peak_resident_bytes() < 1.1 * 32 * MIB + 100 * MIB
