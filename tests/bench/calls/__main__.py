"""Times five calls from Python against each server in turn, and our rates against bare gRPC's."""

import argparse
import contextlib
import os
import statistics
import sys

from harness import Worker, python_of

from calls.workloads import WORKLOADS

OURS = ["tensorops", "tensorops-durable"]
# With the environment that each is installed in.
PEERS = {
    "grpcio": "servers",
    "flight": "servers",
    "valkey": "valkey",
    "torchrpc": "torch",
    "tensorflow": "tensorflow",
}
# A unit, and the calls of calls.rates that are compared with the first of them.
RATES = {
    "lookups of 16 rows a second, with 32 in flight": (
        1,
        {
            "bare gRPC, unary": ("bare", "unary"),
            "bare gRPC, one stream": ("bare", "stream"),
            "tensorops bench": ("pipelined",),
        },
    ),
    "a download of 1 GiB, MB a second": (
        1e6,
        {
            "bare gRPC, bytes dropped": ("bare", "download"),
            "tensorops, by the same client": ("bare", "our-download"),
            "tensorops, into a NumPy array": ("download",),
        },
    ),
    "durable adds of 16 rows a second, through tensorops bench": (
        1,
        {"1 writer": ("durable", 1), "16 writers": ("durable", 16)},
    ),
}


def start(name):
    python = python_of(PEERS[name]) if name in PEERS else os.environ["TENSOROPS_BENCH_PYTHON"]
    return Worker(name, "calls.workloads", python)


def compare_servers(arguments):
    with contextlib.ExitStack() as stack:
        workers = [stack.enter_context(start(name)) for name in OURS + arguments.peers]
        if wrong := [worker.name for worker in workers if not worker.call("answers_rightly")]:
            sys.exit(f"wrong answers from {', '.join(wrong)}")
        print(
            "us a call" + "".join(f"{worker.name:>18}" for worker in workers) + "  best peer / ours"
        )
        for workload in WORKLOADS:
            rounds = [
                [worker.call("time", workload, arguments.seconds) for worker in workers]
                for _ in range(arguments.rounds)
            ]
            times = [times[0] and statistics.median(times) for times in zip(*rounds, strict=True)]
            cells = "".join(f"{seconds * 1e6:18.0f}" if seconds else " " * 18 for seconds in times)
            best = min(filter(None, times[len(OURS) :]), default=float("nan"))
            print(f"{workload:9}{cells}{best / times[0]:17.2f}x", flush=True)


def compare_rates(arguments):
    with Worker("rates", "calls.rates", os.environ["TENSOROPS_BENCH_PYTHON"]) as worker:
        for title, (unit, rows) in RATES.items():
            # The first round warms memory up, and is not counted.
            rounds = [
                [worker.call(*call) for call in rows.values()] for _ in range(1 + arguments.rounds)
            ]
            rates = [statistics.median(rates) for rates in zip(*rounds[1:], strict=True)]
            print(f"\n{title}")
            for label, rate in zip(rows, rates, strict=True):
                print(f"  {label:42}{rate / unit:10,.0f}{rate / rates[0]:8.2f}x", flush=True)
        print(f"\nan idle server uses {worker.call('idle'):.3%} of a core")


def main():
    parts = {"servers": compare_servers, "rates": compare_rates}
    parser = argparse.ArgumentParser(prog="./dev bench calls", description=__doc__)
    parser.add_argument("--parts", nargs="+", default=list(parts), choices=parts)
    parser.add_argument("--peers", nargs="+", default=list(PEERS), choices=PEERS)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=0.3, help="for each server in a round")
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments)


if __name__ == "__main__":
    main()
