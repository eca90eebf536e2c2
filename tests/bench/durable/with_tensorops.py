"""Loads a server with default settings, over loopback."""

import functools
import json
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import tensorops
from support.server import Server, binary

from .load import WIDTH, Figures, call_for, measure_writes, reading

Indices = Callable[[np.random.Generator, int, int], np.ndarray]


def uniform(random: np.random.Generator, rows: int, count: int) -> np.ndarray:
    return random.integers(0, rows, count)


def zipf(random: np.random.Generator, rows: int, count: int) -> np.ndarray:
    """Ranks follow a power law of exponent 1, and a multiplier scatters them over the table."""
    return (rows ** random.random(count)).astype("i8") * 2654435761 % rows


def add_rows(
    server: Server,
    tables: Sequence[tensorops.StoredTensor],
    seconds: float,
    batch: int = 1024,
    indices: Indices = uniform,
) -> Figures:
    """Four callers add ones to the tables, which must then hold every acknowledged write."""
    rows, *row_shape = tables[0].shape
    ones, calls = np.ones((batch, *row_shape), "f4"), []

    def prepare(random: np.random.Generator) -> Callable[[], object]:
        table, ids = tables[random.integers(len(tables))], indices(random, rows, batch)
        return functools.partial(table.put, ids, ones, combiner="add")

    def run() -> list[float]:
        calls.extend(call_for(seconds, 4, prepare))
        return calls

    def total() -> float:
        columns = (table[:, 0] if row_shape else table[:] for table in tables)
        return sum(column.sum(dtype="f8") for column in columns)

    before = total()
    figures = measure_writes(server.process.pid, batch, ones[0].nbytes, run)
    assert total() - before == len(calls) * batch, "the tables do not hold the acknowledged writes"
    return figures


def small_writes(server: Server, rows: int, seconds: float) -> None:
    """Sixteen threads of Python would time the interpreter, so the command line makes these."""
    command = [binary("tensorops"), "--json", "--address", server.address, "bench", "push"]
    command += ["--durable", "--rows", str(rows), "--width", str(WIDTH), "--batch", "16"]
    command += ["--concurrency", "1,16", "--duration", f"{seconds}s"]
    runs = json.loads(subprocess.check_output(command))["runs"]
    for workload, run in zip(["one caller, 16 rows", "D3"], runs, strict=True):
        times = (run["latency_us"][name] / 1e3 for name in ("p50", "p99", "max"))
        Figures(16 * run["calls_per_second"], *times).print(workload, "ours")


def run_ours(folder: Path, rows: int, seconds: float) -> None:
    with Server(folder) as server:
        small_writes(server, rows, seconds / 3)
        client = tensorops.connect(server.address)
        table = client.create("table", shape=(rows, WIDTH), dtype="float32", value=1)
        # Checkpoints begin only once the log has grown, and the figures are of the time after that.
        add_rows(server, [table], seconds / 3)
        add_rows(server, [table], seconds).print("D1", "ours")
        with reading(server.address, "table") as reads:
            add_rows(server, [table], seconds / 3)
        Figures.of(reads).print("D2", "ours")


def run_other_shapes(folder: Path, rows: int, seconds: float) -> None:
    """Each has as many bytes as the table of D1, and a server of its own."""
    elements = rows * WIDTH
    shapes: list[tuple[str, int, tuple[int, ...], int, Indices]] = [
        ("1,024 Zipf rows", 1, (rows, WIDTH), 1024, zipf),
        ("8,192 rows of 16", 1, (elements // 16, 16), 8192, uniform),
        ("16,384 single elements", 1, (elements,), 16384, uniform),
        ("64 rows, in one of 1,000 tensors", 1000, (rows // 1000, WIDTH), 64, uniform),
    ]
    for name, count, shape, batch, indices in shapes:
        with Server(folder) as server:
            client = tensorops.connect(server.address)
            fill = {"shape": shape, "dtype": "float32", "value": 1}
            tables = [client.create(f"table{i}", **fill) for i in range(count)]
            add_rows(server, tables, seconds, batch, indices).print(name, "ours")
            for i in range(count):
                client.delete(f"table{i}")
