"""Times five calls from Python against each server in turn, and checks the answers."""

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


def start(name):
    python = python_of(PEERS[name]) if name in PEERS else os.environ["TENSOROPS_BENCH_PYTHON"]
    return Worker(name, "calls.workloads", python)


def main():
    parser = argparse.ArgumentParser(prog="./dev bench calls", description=__doc__)
    parser.add_argument("--peers", nargs="+", default=list(PEERS), choices=PEERS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.3, help="for each server in a round")
    arguments = parser.parse_args()
    with contextlib.ExitStack() as stack:
        workers = [stack.enter_context(start(name)) for name in OURS + arguments.peers]
        if wrong := [worker.name for worker in workers if not worker.call("answers_rightly")]:
            return f"wrong answers from {', '.join(wrong)}"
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
    return 0


if __name__ == "__main__":
    sys.exit(main())
