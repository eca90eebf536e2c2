"""Callers that load a table for a time, and the figures of their calls."""

import contextlib
import dataclasses
import multiprocessing
import re
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

import tensorops

WIDTH = 128
GIB = 1 << 30


@dataclasses.dataclass
class Figures:
    rows_per_second: float
    p50_ms: float
    p99_ms: float
    slowest_ms: float
    written_per_byte: float | None = None

    @classmethod
    def of(cls, times: Sequence[float], rows: int = 0, seconds: float = 1) -> "Figures":
        return cls(len(times) * rows / seconds, *1e3 * np.percentile(times, [50, 99, 100]))

    def print(self, workload: str, contender: str) -> None:
        rate = f"{self.rows_per_second:,.0f}" if self.rows_per_second else ""
        written = f"{self.written_per_byte:.1f}" if self.written_per_byte else ""
        times = f"{self.p50_ms:.2f} | {self.p99_ms:.2f} | {self.slowest_ms:.0f}"
        print(f"| {workload} | {contender} | {rate} | {times} | {written} |", flush=True)


def bytes_written(pid: int) -> int:
    return int(re.findall(r"^write_bytes: (\d+)", Path(f"/proc/{pid}/io").read_text(), re.M)[0])


def measure_writes(pid: int, rows: int, row_bytes: int, run: Callable[[], list[float]]) -> Figures:
    """`run` makes calls of `rows` rows each to the process `pid`, and gives their times."""
    start, before = time.perf_counter(), bytes_written(pid)
    times = run()
    figures = Figures.of(times, rows, time.perf_counter() - start)
    figures.written_per_byte = (bytes_written(pid) - before) / (len(times) * rows * row_bytes)
    return figures


def call_for(
    seconds: float, callers: int, prepare: Callable[[np.random.Generator], Callable[[], object]]
) -> list[float]:
    """Times the calls that `prepare` makes, from that many threads."""
    end = time.perf_counter() + seconds

    def call(_: int) -> list[float]:
        random, times = np.random.default_rng(), []
        while time.perf_counter() < end:
            run, start = prepare(random), time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
        return times

    with ThreadPoolExecutor(callers) as pool:
        return [t for own in pool.map(call, range(callers)) for t in own]


def _read(address: str, name: str, parent: Connection) -> None:
    table, random, times = tensorops.connect(address)[name], np.random.default_rng(), []
    rows = table.shape[0]
    table[[0]]
    parent.send("ready")
    while not parent.poll(0):
        ids, start = random.integers(0, rows, 16), time.perf_counter()
        table[ids]
        times.append(time.perf_counter() - start)
        time.sleep(0.001)
    parent.send(times)


@contextlib.contextmanager
def reading(address: str, name: str) -> Iterator[list[float]]:
    """Takes 16 rows every millisecond, in a process of its own. The list then has the times."""
    context = multiprocessing.get_context("spawn")
    own, other = context.Pipe()
    process = context.Process(target=_read, args=(address, name, other), daemon=True)
    process.start()
    other.close()
    own.recv()
    times: list[float] = []
    yield times
    own.send("stop")
    times += own.recv()
    process.join()
