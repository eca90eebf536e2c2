"""Times appends, renames, snapshots and rollbacks, on a server whose memory is 80% full."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import tensorops
from support.server import Server

from .load import GIB, WIDTH
from .whole_table import gib_in, report, seconds_of
from .with_tensorops import add_rows

ROW_BYTES = 4 * WIDTH


def report_calls(what: str, call: Callable[[], object], count: int) -> None:
    times = [1e3 * seconds_of(call) for _ in range(count)]
    report(what, f"{statistics.median(times):.2f} ms; the slowest of {count:,} {max(times):.1f} ms")


def run_changes(folder: Path, rows: int, seconds: float) -> None:
    print("\n| change | result |\n|---|---|")
    with Server(folder, "--memory-limit", str(rows * ROW_BYTES * 5 // 4)) as server:
        client = tensorops.connect(server.address)
        fill = {"dtype": "float32", "value": 1}
        small = client.create("small", shape=((1 << 20) // ROW_BYTES, WIDTH), **fill)
        table = client.create("table", shape=(rows, WIDTH), **fill)
        row = np.ones((1, WIDTH), "f4")
        report_calls("append a row to 1 MiB", lambda: small.append(row), 5000)
        report_calls("append a row to the table", lambda: table.append(row), 5000)
        report_calls(
            "swap their names", lambda: client.rename({"small": "table", "table": "small"}), 100
        )

        add_rows(server, [table], seconds / 3)
        before = add_rows(server, [table], seconds).rows_per_second
        column = table[:, 0]
        report("snapshot", f"{1e3 * seconds_of(lambda: client.snapshot('kept')):.1f} ms")
        after = add_rows(server, [table], seconds)
        share = f"{after.rows_per_second / before:.0%} of its speed"
        report("D1 after it", f"{share}; the slowest call {after.slowest_ms:.0f} ms")
        server.kill()
        server.start()
        for what in "rollback, after a restart", "rollback again":
            report(what, f"{seconds_of(lambda: client.rollback('kept')):.2f} s")
        assert np.array_equal(table[:, 0], column), "the rollback did not bring the table back"
        report("peak resident memory", f"{server.peak_resident_bytes() / GIB:.2f} GiB")
        client.delete("table")
        time.sleep(seconds / 2)
        held = gib_in(folder)
        client.delete_snapshot("kept")
        time.sleep(seconds / 2)
        report("disk with only the snapshot; without it", f"{held:.2f}; {gib_in(folder):.2f} GiB")
