"""Runs the main job through the `tensorops` command, and checks each result against NumPy.

It needs a server at $TENSOROPS_ADDRESS, and writes its files to the current folder.
"""

import shlex
import subprocess
import sys

import numpy as np
import numpy.typing as npt


def tensorops(arguments: str) -> None:
    print(f"$ tensorops {arguments}", flush=True)
    if subprocess.run(["tensorops", *shlex.split(arguments)]).returncode != 0:
        sys.exit("That command failed.")


def check(file: str, expected: npt.NDArray[np.float32]) -> None:
    actual = np.load(file)
    print(actual)
    if actual.dtype != expected.dtype or not np.array_equal(actual, expected):
        sys.exit(f"That is wrong. NumPy gives\n{expected}")
    print("NumPy agrees.")


def main() -> None:
    np.set_printoptions(suppress=True)
    table = np.arange(400_000, dtype=np.float32).reshape(100_000, 4)
    np.save("table.npy", table)
    print("\nUpload a table of 100,000 rows.")
    tensorops("upload @table table.npy")

    print("\nGather three rows.")
    tensorops("take --operand @table --indices '[3, 7, 99999]' -o rows.npy")
    check("rows.npy", table[[3, 7, 99999]])

    print("\nScatter-add in place, twice into row 3.")
    tensorops("put --operand @table --indices '[3, 5, 3]' --updates 0.5 --combiner add --in-place")
    np.add.at(table, [3, 5, 3], 0.5)

    print("\nSlice out rows 3, 5 and 7.")
    tensorops(
        "slice --operand @table --start-indices 3,0 --limit-indices 8,4 --strides 2,1 -o slice.npy"
    )
    check("slice.npy", table[3:8:2])

    print("\nLoad the server for two seconds.")
    tensorops("bench lookup --duration 2s")


if __name__ == "__main__":
    main()
