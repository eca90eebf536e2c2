"""Times the same calls on one server, on a list of one shard, on three, and through a gateway."""

import argparse
import contextlib
import statistics
import tempfile
from pathlib import Path

import numpy as np
from harness import median_seconds

import tensorops
from support.server import Server

ROWS, WIDTH = 1 << 18, 64


def workloads(random):
    """Each is a function of a table, and of which of several sets of indices to use."""

    def ids(*shape):
        return random.integers(0, ROWS, (8, *shape))

    one, few, many, most, bags = ids(1), ids(16), ids(1024), ids(65536), ids(1024, 32)
    rows, whole = np.ones((1024, WIDTH), "f4"), np.ones((ROWS, WIDTH), "f4")
    return {
        "take 1 row": lambda t, i: t[one[i]],
        "take 16 rows": lambda t, i: t[few[i]],
        "take 1,024 rows": lambda t, i: t[many[i]],
        "take 65,536 rows": lambda t, i: t[most[i]],
        "bag, 1,024 of 32 rows": lambda t, i: t.bag(bags[i]),
        "download 64 MiB": lambda t, _: np.asarray(t),
        "add into 1,024 rows": lambda t, i: t.put(many[i], rows, combiner="add"),
        "upload 64 MiB": lambda t, _: t._client.copy(whole, out=t),
    }


def routes(stack, folder):
    def start(name, *flags):
        return stack.enter_context(Server(folder / name, *flags)).address

    shards = [start(f"shard{i}") for i in range(3)]
    return {
        "one server": start("single"),
        "1 shard": [start("only")],
        "3 shards": shards,
        "gateway, 3 shards": start("gateway", "--shards", ",".join(shards)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.05, help="for each turn")
    parser.add_argument("--only", default="", help="the workloads that have this in their name")
    options = parser.parse_args()
    fill = {"shape": (ROWS, WIDTH), "uniform": (0, 1), "seed": 1, "ephemeral": True}
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        addresses = routes(stack, Path(folder))
        tables = [
            tensorops.connect(address).create(f"table{i}", **fill)
            for i, address in enumerate(addresses.values())
        ]
        print("| microseconds |", " | ".join(addresses), "|\n|---" + "|---:" * len(tables) + "|")
        for name, call in workloads(np.random.default_rng(0)).items():
            if options.only not in name:
                continue
            answers = [call(table, 0) for table in tables]
            if answers[0] is None:
                answers = [table[::97] for table in tables]
            for answer in answers:
                same = np.allclose if "bag" in name else np.array_equal
                assert same(answer, answers[0]), f"{name} gives another answer"
            times = [[] for _ in tables]
            for _ in range(options.rounds):
                for table, turns in zip(tables, times, strict=True):
                    runs = [lambda c=call, t=table, i=i: c(t, i) for i in range(8)]
                    turns.append(median_seconds(runs, options.seconds))
            cells = (f"{1e6 * statistics.median(turns):,.0f}" for turns in times)
            print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
