"""Writes through a real nginx, with the settings of docs/deployment.md."""

import contextlib
import grp
import os
import pwd
import shutil
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorops
from support.pages import blocks_of
from support.waiting import eventually

NGINX = shutil.which("nginx", path=os.environ["PATH"] + ":/usr/sbin")
WRITERS = 4


class Nginx:
    def __init__(self, folder, server_address):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.address = f"127.0.0.1:{self._port}"
        self._folder = folder
        (settings,) = blocks_of("docs/deployment.md", "nginx", "Behind nginx")
        kinds = "client_body", "fastcgi", "proxy", "scgi", "uwsgi"
        private_files = "".join(f"{kind}_temp_path {kind}; " for kind in kinds)
        # Only root changes user, and builds differ in the group that they expect.
        group = grp.getgrgid(pwd.getpwnam("nobody").pw_gid).gr_name
        self.settings = f"daemon off; pid pid; user nobody {group};\n" + (
            settings.replace("127.0.0.1:50051", server_address)
            .replace("127.0.0.1:8443", self.address)
            .replace("worker_shutdown_timeout 10s", "worker_shutdown_timeout 20ms")
            .replace("http {", "http { access_log off; " + private_files)
        )

    def start(self):
        (self._folder / "nginx.conf").write_text(self.settings)
        command = [NGINX, "-p", self._folder, "-c", "nginx.conf", "-e", "log"]
        # A sanitizer's library that this process has preloaded is not meant for nginx.
        self._master = subprocess.Popen(command, env={}, start_new_session=True)
        eventually(lambda: self._master.poll() is not None or self._listens())
        assert self._master.poll() is None, (self._folder / "log").read_text()

    def reload(self):
        """Returns once the old worker has cut its streams."""
        eventually(self._workers)
        old = self._workers()
        self._master.send_signal(signal.SIGHUP)
        eventually(lambda: self._workers().isdisjoint(old))

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._master.pid, signal.SIGKILL)
        self._master.wait()
        eventually(lambda: not self._listens())

    def restart(self):
        self.kill()
        self.start()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0

    def _workers(self):
        with open(f"/proc/{self._master.pid}/task/{self._master.pid}/children") as children:
            return set(children.read().split())


@pytest.fixture
def nginx(own_server, tmp_path):
    assert NGINX, "this test needs nginx"
    proxy = Nginx(tmp_path, own_server.address)
    try:
        proxy.start()
        yield proxy
    finally:
        proxy.kill()


def write_through(nginx, server, upsets, retry_time):
    """Adds ones during the upsets. Returns the stored counts, and each writer's outcomes."""
    table = tensorops.connect(server.address).create("counts", shape=WRITERS, dtype="int64")
    outcomes = [{"applied": 0, "not_applied": 0, "unknown": []} for _ in range(WRITERS)]
    stop = threading.Event()

    def connect():
        return tensorops.connect(nginx.address, retry_time=retry_time)

    def write(row):
        client = connect()
        while not stop.is_set():
            try:
                client.put("counts", [row], 1, combiner="add")
                outcomes[row]["applied"] += 1
            except tensorops.Error as error:
                outcomes[row][error.outcome] += [error] if error.outcome == "unknown" else 1
                # With no retries, gRPC can take seconds to notice that nginx is back.
                client = connect()

    def await_writes():
        before = np.array([each["applied"] for each in outcomes])
        eventually(lambda: all([each["applied"] for each in outcomes] > before + 5))

    with ThreadPoolExecutor(WRITERS) as pool:
        writing = pool.map(write, range(WRITERS))
        try:
            for upset in upsets:
                await_writes()
                upset()
            await_writes()
        finally:
            stop.set()
        list(writing)
    return table, outcomes


def restart_of(server):
    return lambda: server.kill() or server.start()


def test_writes_ride_out_reloads_and_kills_and_are_applied_once(nginx, own_server):
    upsets = [nginx.reload, nginx.restart, restart_of(own_server)] * 3
    table, outcomes = write_through(nginx, own_server, upsets, retry_time=60)
    assert outcomes == [{"applied": n, "not_applied": 0, "unknown": []} for n in table[:]]


def test_with_no_retries_each_write_that_is_in_doubt_says_so(nginx, own_server):
    upsets = [nginx.reload, nginx.restart] * 5
    table, outcomes = write_through(nginx, own_server, upsets, retry_time=0)
    assert any(each["unknown"] for each in outcomes)
    for row, each in enumerate(outcomes):
        for error in each["unknown"]:
            table.put([row], 1, combiner="add", request_id=error.request_id)
        assert table[row] == each["applied"] + len(each["unknown"])


def test_streams_that_nginx_resets_for_their_length_lose_and_double_nothing(nginx):
    nginx.settings = nginx.settings.replace("client_max_body_size 0", "client_max_body_size 4k")
    nginx.restart()
    tensor = tensorops.connect(nginx.address).create("t", [0])
    for _ in range(300):
        tensor.put([0], 1, combiner="add")
    assert tensor[0] == 300


def test_large_tensors_and_refusals_pass_through(nginx):
    client, values = tensorops.connect(nginx.address), np.arange(1 << 20)
    assert np.array_equal(client.create("t", values), values)
    with pytest.raises(tensorops.NotFoundError) as caught:
        client.delete("missing", request_id="mine")
    assert (caught.value.cause, caught.value.outcome) == ("no_such_tensor", "not_applied")
