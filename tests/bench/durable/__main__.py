"""Times durable writes to a large table, beside RocksDB and what the disk allows."""

import argparse
import functools
import shutil
import tempfile
from pathlib import Path

from .changes import run_changes
from .load import GIB, WIDTH
from .whole_table import run_whole_table
from .with_peers import run_peer
from .with_tensorops import run_other_shapes, run_ours

PARTS = {
    "ours": run_ours,
    "ceiling": functools.partial(run_peer, "ceiling"),
    "rocksdb": functools.partial(run_peer, "RocksDB"),
    "shapes": run_other_shapes,
    "whole": run_whole_table,
    "changes": run_changes,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gib", type=float, default=2, help="the table's size")
    parser.add_argument("--seconds", type=float, default=30, help="for D1; others take a part")
    parser.add_argument("--folder", type=Path, default=Path("/var/tmp"), help="on the disk to time")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    needed = 2 * options.gib + 12
    if shutil.disk_usage(options.folder).free < needed * GIB:
        parser.error(f"this needs {needed:g} GiB free in {options.folder}; name another --folder")
    print(
        "| workload | | rows a second | p50, ms | p99, ms | slowest, ms | bytes written for each |"
    )
    print("|---|---|---:|---:|---:|---:|---:|")
    for part in options.only:
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            PARTS[part](Path(folder), int(options.gib * GIB) // (4 * WIDTH), options.seconds)


if __name__ == "__main__":
    main()
