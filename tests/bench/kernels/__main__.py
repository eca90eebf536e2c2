"""Times the core and its peers in turns on the same inputs, and checks their answers."""

import argparse
import contextlib
import json
import re
import statistics
import sys
from pathlib import Path

import numpy as np
from harness import Worker, python_of

from kernels import chart, workloads
from kernels.cases import HALVES

PEERS = ["numpy", "torch", "jax", "onnxruntime"]
HOPELESS = 4  # A peer this many times slower than another is timed only once.
BANDS = [  # By the best peer's seconds.
    ("under 1 us", 0, 1e-6),
    ("1 to 20 us", 1e-6, 20e-6),
    ("20 us to 1 ms", 20e-6, 1e-3),
    ("1 ms or more", 1e-3, float("inf")),
]


def agree(case, ours, theirs):
    if ours[0] != theirs[0]:
        return False
    rounded = "bf16" in (case.dtype, case.to) or "f16" in (case.dtype, case.to)
    tolerance = 1e-2 if rounded else 1e-3 if case.dtype in ("f32", "f64") else 0
    scale = tolerance * max(np.abs(theirs[1]).max(initial=0), 1)
    return np.allclose(ours[1], theirs[1], rtol=0, atol=scale)


def measure(case, ours, peers, rounds, seconds):
    """Each library's time, and whether a peer confirms our answer."""
    answer, _ = ours.call("prepare", case)
    prepared = {peer: result for peer in peers if (result := peer.call("prepare", case))}
    confirmed = any(agree(case, answer, theirs) for theirs, _ in prepared.values())
    if not confirmed and case.dtype in HALVES:
        # The peers round after every addition, and we round once.
        answers = (peer.call("answer_in_f32", case) for peer in prepared)
        confirmed = any(theirs and agree(case, answer, theirs) for theirs in answers)
    best = min((first for _, first in prepared.values()), default=0)
    times = {peer.name: [first] for peer, (_, first) in prepared.items() if first > HOPELESS * best}
    timed = [ours, *(peer for peer in prepared if peer.name not in times)]
    for _ in range(rounds):
        for worker in timed:
            times.setdefault(worker.name, []).append(worker.call("time", seconds))
    return {name: statistics.median(values) for name, values in times.items()}, confirmed


def report(case, times, confirmed):
    ours = times.pop("tensorops")
    peer = min(times, key=times.get, default=None)
    row = {"name": case.name, "case": workloads.describe(case), "seconds": ours, "peers": times}
    line = f"{case.name:8}{ours * 1e3:10.4f} ms"
    if peer:
        row |= {"best_peer": peer, "ratio": times[peer] / ours, "confirmed": confirmed}
        line += f"  {peer:12}{times[peer] * 1e3:10.4f} ms{row['ratio']:7.2f}x"
    print(
        f"{line}  {row['case']}{'  ANSWERS DIFFER' if peer and not confirmed else ''}", flush=True
    )
    return row


def summarize(title, rows):
    if ratios := [row["ratio"] for row in rows]:
        print(
            f"{title}: geometric mean {statistics.geometric_mean(ratios):.2f}x, "
            f"median {statistics.median(ratios):.2f}x, least {min(ratios):.2f}x, "
            f"{sum(ratio < 0.8 for ratio in ratios)} of {len(ratios)} below 0.8x"
        )


def start(name):
    return Worker(
        name, "kernels.library", python_of("torch" if name in ("tensorops", "numpy") else name)
    )


def parse_arguments():
    parser = argparse.ArgumentParser(prog="./dev bench kernels", description=__doc__)
    parser.add_argument("--sweep", type=int, metavar="SEED", help="random cases, not K1 to K16")
    parser.add_argument("--maps", action="store_true", help="the cases of map, not K1 to K16")
    parser.add_argument("--cases", type=int, default=210, help="of the sweep")
    parser.add_argument("--most-elements", type=float, default=1e8, help="in a sweep's operand")
    parser.add_argument("--only", default="", metavar="REGEX", help="on 'NAME DESCRIPTION'")
    parser.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.2, help="for each library in a round")
    parser.add_argument("--json", type=Path, help="write the rows here")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draw the ratios here")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    cases = workloads.MAPS if arguments.maps else workloads.HEADLINE
    if arguments.sweep is not None:
        cases = workloads.sweep(arguments.sweep, arguments.cases, arguments.most_elements)
    cases = [c for c in cases if re.search(arguments.only, f"{c.name} {workloads.describe(c)}")]
    with contextlib.ExitStack() as stack:
        ours, *peers = (
            stack.enter_context(start(name)) for name in ["tensorops", *arguments.peers]
        )
        print(", ".join(f"{peer.name} {peer.call('version')}" for peer in peers))
        rows = [
            report(case, *measure(case, ours, peers, arguments.rounds, arguments.seconds))
            for case in cases
        ]
    if arguments.json:
        arguments.json.write_text(json.dumps(rows, indent=1))
    compared = [row for row in rows if "ratio" in row]
    if arguments.chart:
        chart.draw(compared, arguments.chart)
    if arguments.sweep is not None:
        for title, least, most in BANDS:
            summarize(title, [r for r in compared if least <= min(r["peers"].values()) < most])
    summarize("all", compared)
    return 0 if all(row["confirmed"] for row in compared) else 1


if __name__ == "__main__":
    sys.exit(main())
