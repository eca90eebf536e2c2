"""Starts a real tensorops-server on loopback, and talks to it with stock grpcio.

with Server(tmp_path / "data", "--memory-limit", "256MiB") as server:
    client = server.client()
    client.upload("@table", numpy.eye(3, dtype="f4"))
    reply = client.execute(steps=[{"take": {"operand": "@table", "indices": "ids"}}],
                           inputs={"ids": numpy.array([2])})
"""

from __future__ import annotations

import os
import re
import signal
import subprocess
import tempfile
import urllib.request
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from support.grpc_client import Client, Refused, Reply

__all__ = ["Client", "Refused", "Reply", "Server", "StartFailed", "binary"]

ROOT = Path(__file__).resolve().parents[2]


def forget_client_settings() -> None:
    """Those for the user's own server must not reach the tests' clients."""
    for variable in list(os.environ):
        if re.match("TENSOROPS_(ADDRESS|ALLOW|TLS|TOKEN)", variable):
            del os.environ[variable]


def binary(name: str) -> str:
    return str(Path(os.environ.get("TENSOROPS_BIN_DIR", ROOT / "build" / "bin")) / name)


class StartFailed(Exception):
    """The server exited before it served. The message is its log."""


class Server:
    """One server process at a time on one data folder. A restart keeps the address."""

    def __init__(
        self,
        data_dir: Path,
        *flags: str,
        listen: str = "127.0.0.1:0",
        metrics: str = "off",
        environment: Mapping[str, str] | None = None,
        prefix: Sequence[str] = (),
    ) -> None:
        self.data_dir = data_dir
        self.flags = list(flags)
        self.address = listen
        self.process: subprocess.Popen[str]
        self._metrics = metrics
        self._prefix = prefix
        self._environment = {**os.environ, **(environment or {})}
        self._log: Any = None
        self._clients: list[Client] = []

    def __enter__(self) -> Server:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        while self._clients:
            self._clients.pop().close()
        code = self.stop()
        assert code in (0, -signal.SIGKILL), f"the server exited with {code}:\n{self.log()}"

    def launch(self) -> None:
        """Starts the process, and does not wait for it to serve."""
        if self._log is not None:
            self._log.close()
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        command = [*self._prefix, binary("tensorops-server"), "--listen", self.address]
        command += ["--data-dir", str(self.data_dir), "--metrics-listen", self._metrics]
        self.process = subprocess.Popen(
            command + self.flags,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
            env=self._environment,
        )

    def start(self) -> Server:
        self.launch()
        assert self.process.stdout is not None
        line = self.process.stdout.readline()
        if not line.startswith("listening on "):
            code = self.wait()
            assert code in (1, 2), f"the server exited with {code}:\n{self.log()}"
            raise StartFailed(self.log())
        self.address = line.removeprefix("listening on ").rstrip("\n")
        return self

    def stop(self) -> int:
        """Sends SIGTERM, and returns the exit code."""
        self.process.terminate()
        return self.wait()

    def kill(self) -> None:
        self.process.kill()
        self.wait()

    def wait(self) -> int:
        try:
            self.process.wait(timeout=60)
        finally:
            self.process.kill()
        assert self.process.stdout is not None
        self.process.stdout.close()
        return self.process.returncode

    def client(self, **options: Any) -> Client:
        """A client with a connection of its own, which is closed with the server."""
        self._clients.append(Client(self.address, **options))
        return self._clients[-1]

    def log(self) -> str:
        descriptor = self._log.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode()

    def peak_resident_bytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024

    def metrics_address(self) -> str:
        """For a server started with metrics="127.0.0.1:0"."""
        return "127.0.0.1:" + re.findall(r"serving metrics\W+port\W+(\d+)", self.log())[0]

    def metrics(self) -> dict[str, float]:
        """Each series, such as 'tensorops_requests_total{code="OK",...}', with its value."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self.metrics_address()}/metrics", timeout=30) as page:
            lines = page.read().decode().splitlines()
        samples = (line.rsplit(" ", 1) for line in lines if line and not line.startswith("#"))
        return {series: float(value) for series, value in samples}
