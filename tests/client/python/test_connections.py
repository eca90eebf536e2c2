import asyncio
import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from proxy import Proxy

import tensorops
from support.server import Server
from support.waiting import eventually


@contextlib.contextmanager
def silence(proxy):
    """The server's replies are lost, and the connection stays open."""
    swallowed = threading.Event()
    proxy.on_reply = lambda _: swallowed.set() or b""
    yield swallowed
    proxy.on_reply = lambda data: data


def python(script, *arguments):
    command = [sys.executable, "-u", script, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_write_whose_answer_is_lost_is_applied_once(client, proxy, name):
    proxied = tensorops.connect(proxy.address)
    tensor = proxied.create(name, [0])
    for _ in range(3):
        proxy.cut_once(lambda data: name.encode() in data)
        tensor.put([0], 1, combiner="add")
    assert (proxy.cuts, tensor[0]) == (3, 3)
    proxy.cut_once(lambda _: name not in client)
    proxied.delete(name)
    assert proxy.cuts == 4


def test_calls_ride_out_a_restart(own_server):
    tensor = tensorops.connect(own_server.address).create("total", [0])

    def add(_):
        for _ in range(40):
            tensor.put([0], 1, combiner="add")

    with ThreadPoolExecutor(4) as pool:
        adding = pool.map(add, range(4))
        while tensor[0] < 10:
            pass
        own_server.kill()
        own_server.start()
        list(adding)
    assert tensor[0] == 160


def test_giving_up_on_a_write_says_that_its_fate_is_open(proxy, name):
    tensor = tensorops.connect(proxy.address, retry_time=0.2).create(name, [0])
    proxy.on_reply = lambda _: None
    with pytest.raises(ConnectionError, match="may or may not"):
        tensor.put([0], 1)


def test_a_stream_that_the_server_closed_as_idle_is_opened_again(tmp_path):
    with Server(tmp_path / "data", "--idle-timeout", "100ms") as server:
        tensor = tensorops.connect(server.address).create("x", [1])
        time.sleep(0.5)
        assert tensor[0] == 1


@pytest.mark.parametrize("ending", ["", ","], ids=["one server", "shards"])
def test_a_client_gives_back_the_streams_of_a_burst(tmp_path, ending):
    with Server(tmp_path / "data", metrics="127.0.0.1:0") as server, Proxy(server.address) as proxy:
        tensor = tensorops.connect(proxy.address + ending).create("t", [7])
        tensor.take([0])

        def open_calls():
            return server.metrics()["tensorops_open_calls"]

        async def burst():
            return await asyncio.gather(*(tensor.aio.take(0) for _ in range(20)))

        # No reply gets through until each call has a stream of its own.
        proxy.on_reply = lambda data: eventually(lambda: open_calls() >= 20) or data
        assert asyncio.run(burst()) == [7] * 20
        proxy.on_reply = lambda data: data
        eventually(lambda: open_calls() == 1)


def test_more_idle_clients_than_streams_lock_nobody_out(tmp_path):
    with Server(tmp_path / "data", "--max-streams", "2") as server:
        server.client().upload("@t", [0])
        tensors = [tensorops.connect(server.address)["t"] for _ in range(4)]
        for tensor in tensors * 2:
            tensor.put([0], 1, combiner="add")
        assert tensors[0][0] == 8


def test_an_upload_that_is_refused_early_leaves_the_stream_usable(tmp_path):
    with Server(tmp_path / "data", "--memory-limit", "16MiB") as server:
        client = tensorops.connect(server.address)
        with pytest.raises(tensorops.ResourceExhaustedError) as caught:
            client.create("x", np.broadcast_to(np.uint8(1), (1 << 40,)))
        assert not caught.value.retry_later
        assert client.take([4, 5], 1) == 5


def test_a_deadline_ends_a_call(proxy, name):
    tensor = tensorops.connect(proxy.address).create(name, [1])
    with silence(proxy), pytest.raises(TimeoutError, match="50ms"):
        tensor.take([0], timeout=0.05)


def test_ctrl_c_ends_a_call_and_other_threads_run_meanwhile(proxy, name):
    tensor = tensorops.connect(proxy.address, timeout=60).create(name, [1])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with silence(proxy) as swallowed, pytest.raises(KeyboardInterrupt):
        threading.Thread(
            target=lambda: swallowed.wait() and os.kill(os.getpid(), signal.SIGINT)
        ).start()
        tensor[0]
    signal.signal(signal.SIGINT, previous)


def test_inputs_are_let_go_of(client):
    array = np.zeros(1 << 18)
    before = sys.getrefcount(array)
    for where in client, tensorops.local, client:
        where.take(array, [0])
    client.info()
    assert sys.getrefcount(array) == before


def test_asyncio_calls_overlap_and_cancel(client, proxy, name):
    async def main():
        tensor = await client.aio.create(name, shape=2, dtype="i64", ephemeral=True)
        await asyncio.gather(*(tensor.aio.put([1], 1, combiner="add") for _ in range(50)))
        async with client.batch() as batch:
            row = batch.take(tensor, 1)
        assert row.value == await tensor.aio[1] == await client.aio.take(tensor, 1) == 50

        behind_proxy = await tensorops.connect(proxy.address).aio.open(name)
        with silence(proxy), pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(behind_proxy.aio[0], 0.05)

    asyncio.run(main())


def test_mutual_tls_and_tokens(secure, name):
    server, keys = secure
    tls = {
        "tls_ca": keys / "server.crt",
        "tls_cert": keys / "client.crt",
        "tls_key": keys / "client.key",
    }
    tensorops.connect(server.address, token="w" * 32, **tls).create(name, [3])
    reader = pickle.loads(
        pickle.dumps(tensorops.connect(server.address, token="r" * 32, **tls)[name])
    )
    assert reader[0] == 3
    with pytest.raises(PermissionError):
        reader[0] = 4
    with pytest.raises(tensorops.AccessError) as caught:
        tensorops.connect(server.address, **tls).take([1], 0)
    assert pickle.loads(pickle.dumps(caught.value)).code == "UNAUTHENTICATED"


def test_tls_is_set_by_variables_unless_keywords_override_them(secure, monkeypatch):
    server, keys = secure
    for setting, file in {"CA": "server.crt", "CERT": "client.crt", "KEY": "client.key"}.items():
        monkeypatch.setenv(f"TENSOROPS_TLS_{setting}", str(keys / file))
    monkeypatch.setenv("TENSOROPS_TOKEN", "r" * 32)
    assert tensorops.connect(server.address).take([4, 5], 1) == 5
    monkeypatch.setenv("TENSOROPS_TLS_SERVER_NAME", "other.test")
    with pytest.raises(ConnectionError):
        tensorops.connect(server.address, connect_time=0).info()
    assert tensorops.connect(server.address, tls_server_name="tensors.test").take([4, 5], 1) == 5


def test_the_switches_are_read_from_variables(server, monkeypatch):
    monkeypatch.setenv("TENSOROPS_TLS", "1")
    with pytest.raises(ConnectionError, match=r"\(TLS\)"):
        tensorops.connect(server.address, connect_time=0).info()
    assert tensorops.connect(server.address, tls=False).take([4, 5], 1) == 5
    monkeypatch.setenv("TENSOROPS_TLS", "maybe")
    with pytest.raises(ValueError, match="TENSOROPS_TLS"):
        tensorops.connect(server.address)
    monkeypatch.setenv("TENSOROPS_TLS", "off")

    # This spelling reaches the same server, but is not one that the client takes for loopback.
    elsewhere = f"ipv4:{server.address}"
    monkeypatch.setenv("no_grpc_proxy", "127.0.0.1")
    monkeypatch.setenv("grpc_proxy", "")
    monkeypatch.setenv("TENSOROPS_ALLOW_CLEAR_TEXT_TOKEN", "false")
    with pytest.raises(ValueError, match="clear text"):
        tensorops.connect(elsewhere, token="secret").info()
    monkeypatch.setenv("TENSOROPS_ALLOW_CLEAR_TEXT_TOKEN", "True")
    assert tensorops.connect(elsewhere, token="secret").take([4, 5], 1) == 5


def test_it_works_beside_grpcio(client, server, name):
    server.client().upload(f"@{name}", np.arange(3))
    client[name][0] = 9
    assert server.client().download(f"@{name}").tolist() == [9, 1, 2]


WORKERS = """
import multiprocessing, sys, threading, tensorops

def read(source):
    try:
        return int((source[sys.argv[2]] if isinstance(source, tensorops.Client) else source)[1])
    except tensorops.ForkError as error:
        return "spawn" in str(error) and "refused"

def in_child(method, source):
    with multiprocessing.get_context(method).Pool(1) as pool:
        print(pool.apply(read, [source]))

if __name__ == "__main__":
    client = tensorops.connect(sys.argv[1])
    in_child("fork", client)
    tensor = client[sys.argv[2]]
    for method in "fork", "spawn", "forkserver":
        in_child(method, tensor)
    child = multiprocessing.get_context("fork").Process(target=lambda: print(read(tensor)))
    child.start()
    child.join()
    print(read(tensor))
    # The process must exit cleanly with a call in flight.
    threading.Thread(target=lambda: [read(tensor) for _ in range(10**5)], daemon=True).start()
"""


def test_worker_processes(client, name, tmp_path):
    client.create(name, [4, 5])
    (tmp_path / "workers.py").write_text(WORKERS)
    lines = python(tmp_path / "workers.py", client.address, name).split()
    assert lines == ["5", "refused", "5", "5", "refused", "5"]
