"""Our server's rates beside bare gRPC's, its durable writes, and what it costs when idle."""

import contextlib
import json
import subprocess
import time
from pathlib import Path

import numpy as np

import tensorops
from calls.with_tensorops import program, server
from calls.workloads import ROWS, WIDTH

IN_FLIGHT = 32
IDLE_SECONDS = 4


class Rates:
    """Each method gives a rate, in calls or bytes a second."""

    def __init__(self, address, pid, bare_grpc):
        self._address, self._pid, self._bare_grpc = address, pid, bare_grpc
        self._gibibyte = tensorops.connect(address).create(
            "gibibyte", shape=(2 * ROWS, WIDTH), value=1, ephemeral=True
        )

    def bare(self, measure):
        print(measure, file=self._bare_grpc.stdin, flush=True)
        return float(self._bare_grpc.stdout.readline())

    def _bench(self, *arguments):
        command = [program("tensorops"), "--address", self._address, "--json", "bench"]
        command += [*arguments, f"--width={WIDTH}", "--batch=16", "--warmup=200ms"]
        report = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
        return json.loads(report)["runs"][0]["calls_per_second"]

    def pipelined(self):
        return self._bench("lookup", f"--rows={ROWS}", f"--pipeline={IN_FLIGHT}", "--duration=0.6s")

    def durable(self, writers):
        return self._bench("push", "--durable", f"--concurrency={writers}", "--duration=1.5s")

    def download(self):
        start = time.perf_counter()
        array = np.asarray(self._gibibyte)
        seconds = time.perf_counter() - start
        assert (array[::1021] == 1).all()
        return array.nbytes / seconds

    def _processor_seconds(self):
        threads = Path(f"/proc/{self._pid}/task").glob("*/schedstat")
        return {thread: int(thread.read_text().split()[0]) / 1e9 for thread in threads}

    def idle(self):
        """The share of a core that the server uses, while a client keeps a stream open."""
        self._gibibyte[np.arange(16)]
        time.sleep(0.2)
        before = self._processor_seconds()
        time.sleep(IDLE_SECONDS)
        after = self._processor_seconds()
        return sum(after[thread] - before.get(thread, 0) for thread in after) / IDLE_SECONDS


@contextlib.contextmanager
def open_contender(_):
    with server() as (address, process):
        command = [program("call_bench"), address, "@gibibyte"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, **pipes) as bare_grpc:
            yield Rates(address, process.pid, bare_grpc)
