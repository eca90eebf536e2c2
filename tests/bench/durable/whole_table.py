"""Times what is done to a whole table: making it, updating it, restarting, and going idle."""

import mmap
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tensorops
from support.server import Server

from .load import GIB, WIDTH, bytes_written, reading
from .with_tensorops import add_rows

IDLE_SECONDS = 30


def seconds_of(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def files_in(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def gib_in(folder: Path) -> float:
    return sum(path.stat().st_blocks for path in files_in(folder)) * 512 / GIB


def read_directly(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECT)
    with mmap.mmap(-1, 16 << 20, mmap.MAP_PRIVATE) as buffer:
        buffer.madvise(mmap.MADV_HUGEPAGE)
        while os.readv(descriptor, [buffer]) == len(buffer):
            pass
    os.close(descriptor)


def report(what: str, result: str) -> None:
    print(f"| {what} | {result} |", flush=True)


def time_restart(server: Server, what: str) -> None:
    server.kill()
    with ThreadPoolExecutor(4) as pool:
        plain = seconds_of(lambda: list(pool.map(read_directly, files_in(server.data_dir))))
    size, seconds = gib_in(server.data_dir), seconds_of(server.start)
    report(what, f"{seconds:.2f} s for {size:.2f} GiB, which four threads read in {plain:.2f} s")


def run_whole_table(folder: Path, rows: int, seconds: float) -> None:
    print("\n| whole table | result |\n|---|---|")
    fill = {"shape": (rows, WIDTH), "dtype": "float32"}
    with Server(folder) as server:
        client = tensorops.connect(server.address)
        client.create("first", shape=(1,), dtype="float32")
        elapsed = seconds_of(lambda: client.create("table", **fill))
        report("create, of zeros", f"{1e3 * elapsed:.1f} ms, and {gib_in(folder):.3f} GiB of disk")
        client.delete("table")
        report(
            "create, of ones",
            f"{seconds_of(lambda: client.create('table', value=1, **fill)):.2f} s",
        )
        time_restart(server, "restart")
        table = client["table"]
        for what, run in ("t *= 0.5", lambda: table.__imul__(0.5)), ("t.sum()", table.sum):
            with reading(server.address, "table") as reads:
                elapsed = seconds_of(run)
            report(f"`{what}`", f"{elapsed:.2f} s; the slowest read {1e3 * max(reads):.1f} ms")
        add_rows(server, [table], seconds)
        time_restart(server, "restart after a kill under D1")
        add_rows(server, [table], seconds / 3)
        time.sleep(IDLE_SECONDS)
        before = bytes_written(server.process.pid)
        time.sleep(IDLE_SECONDS / 3)
        written = bytes_written(server.process.pid) - before
        report(
            f"{IDLE_SECONDS} s after D1",
            f"{gib_in(folder):.2f} GiB of disk; then {written} bytes written",
        )
        report("peak resident memory", f"{server.peak_resident_bytes() / GIB:.2f} GiB")
