"""Loads RocksDB, or the disk's ceiling, in the process of durable_peers."""

import subprocess
from pathlib import Path

from support.server import binary

from .load import WIDTH, Figures, measure_writes


def run_peer(name: str, folder: Path, rows: int, seconds: float) -> None:
    command = [binary("durable_peers"), name.lower(), str(folder), str(rows)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as peer:
        peer.stdout.readline()
        reads: list[float] = []

        def load(duration: float, writers: int, batch: int, readers: int = 0) -> Figures:
            def run() -> list[float]:
                print(duration, writers, batch, readers, file=peer.stdin, flush=True)
                writes, reads[:] = ([*map(float, peer.stdout.readline().split())] for _ in "wr")
                return writes

            return measure_writes(peer.pid, batch, 4 * WIDTH, run)

        # Small writes go first, before RocksDB has compactions to catch up on.
        load(seconds / 6, 1, 16).print("one caller, 16 rows", name)
        if name == "RocksDB":
            load(seconds / 3, 16, 16).print("D3", name)
        load(seconds, 4, 1024).print("D1", name)
        if name == "RocksDB":
            load(seconds / 3, 4, 1024, readers=1)
            Figures.of(reads).print("D2", name)
