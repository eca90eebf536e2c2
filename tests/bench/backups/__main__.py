"""Times backup and restore, and measures a backup after 1% of the rows change."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import tensorops
from support.server import Server, binary

STEPS_IN_A_REQUEST = 200
SMALL_WIDTH = 64


def run(server, *arguments):
    """The command's seconds, and the most memory that it held, in MiB."""
    command = [binary("tensorops"), "--address", server.address, *arguments]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        peak_kib = 0
        while process.poll() is None:
            # The child's own usage record would start from this process's size.
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                peak_kib = int(line.split()[1]) if line.startswith("VmHWM") else peak_kib
            time.sleep(0.005)
    if process.returncode:
        sys.exit(f"tensorops {arguments[0]} failed")
    return f"{time.perf_counter() - start:6.2f} s {peak_kib / 1024:5.0f} MiB"


def bytes_in(folder):
    return sum(file.stat().st_size for file in folder.iterdir())


def many_small(folder, count):
    with Server(folder / "source") as source, Server(folder / "target") as target:
        client = tensorops.connect(source.address)
        for first in range(0, count, STEPS_IN_A_REQUEST):
            with client.batch(overwrite=True) as batch:
                for number in range(first, min(first + STEPS_IN_A_REQUEST, count)):
                    batch.fill(dtype="f4", shape=SMALL_WIDTH, value=number, out=f"small/{number}")
        print(f"{count:,} tensors of f32[{SMALL_WIDTH}]")
        print("  backup             ", run(source, "backup", folder / "full"))
        print("  restore            ", run(target, "restore", folder / "full"))
        print("  restore --overwrite", run(target, "restore", folder / "full", "--overwrite"))
        restored = tensorops.connect(target.address)
        last = restored[f"small/{count - 1}"][0]
        if (restored.info()["stored_tensors"], last) != (count, count - 1):
            sys.exit("the restored tensors are wrong")


def one_large(folder, total_bytes, row_bytes):
    full, later = folder / "full", folder / "later"
    with Server(folder / "data") as server:
        shape = total_bytes // row_bytes, row_bytes // 4
        table = tensorops.connect(server.address).create("table", shape=shape, normal=(0, 1))
        print(f"f32{list(shape)}, in rows of {row_bytes} bytes")
        print("  backup             ", run(server, "backup", full))
        ids = np.random.default_rng(1).choice(shape[0], shape[0] // 100, replace=False)
        table[ids] = 7
        print("  backup --since     ", run(server, "backup", later, "--since", full), end="")
        print(f"  {bytes_in(later) / bytes_in(full):.2%} of the full one")
        table[ids] = 8
        print("  restore of both    ", run(server, "restore", later, "--overwrite"))
        if (table[ids] != 7).any():
            sys.exit("the restored table is wrong")


def main():
    parser = argparse.ArgumentParser(prog="./dev bench backups", description=__doc__)
    parser.add_argument("--tensors", type=int, default=100_000)
    parser.add_argument("--mib", type=int, default=512, help="the large table's size")
    parser.add_argument("--row-bytes", type=int, nargs="+", default=[256, 260, 1024])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        many_small(Path(scratch), arguments.tensors)
    for row_bytes in arguments.row_bytes:
        with tempfile.TemporaryDirectory() as scratch:
            one_large(Path(scratch), arguments.mib << 20, row_bytes)


if __name__ == "__main__":
    main()
