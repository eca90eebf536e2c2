"""The core against itself: how its time and memory grow with the input and with the threads."""

import dataclasses
import resource
import statistics
import subprocess
import sys
import time

from harness import median_seconds

from kernels import with_tensorops, workloads
from kernels.cases import Case, Inputs
from kernels.with_tensorops import Call

M = workloads.M
MOVING_AVERAGE = {
    "instructions": [
        {"name": "keep", "op": "OPCODE_CONSTANT", "dtype": "DTYPE_F32", "float_value": 0.9},
        {"name": "take", "op": "OPCODE_CONSTANT", "dtype": "DTYPE_F32", "float_value": 0.1},
        {"name": "kept", "op": "OPCODE_MULTIPLY", "operands": ["keep", "old0"]},
        {"name": "taken", "op": "OPCODE_MULTIPLY", "operands": ["take", "new0"]},
        {"name": "sum", "op": "OPCODE_ADD", "operands": ["kept", "taken"]},
    ],
    "results": ["sum"],
}


def prepare(case, attributes=None):
    inputs = Inputs(case)
    call = Call(case, inputs, inputs.indices[0], attributes)
    call.run()
    return call


def milliseconds(*calls):
    """In turns, so that a slow spell of the machine falls on all alike."""
    rounds = [[median_seconds([call.run], 0.05) * 1e3 for call in calls] for _ in range(5)]
    return [sorted(times)[2] for times in zip(*rounds, strict=True)]


def computations():
    print("A moving average against ADD, on 262,144 rows into f32[2^20, 64]")
    for spread in ("uniform", "zipf"):
        case = Case(spread, "put", (M, 64), count=262144, spread=spread)
        average = {"operand": "@x", "indices": "i", "updates": "u", "computation": MOVING_AVERAGE}
        add, computed = milliseconds(prepare(case), prepare(case, average))
        print(f"  {spread:8}{add:8.2f} ms{computed:8.2f} ms{computed / add:6.2f}x")


def windows():
    print("A window of 10 against one of 10,000, over 2^24 elements")
    for dtype, combiner in [
        ("f32", "min"),
        ("f32", "max"),
        ("i32", "add"),
        ("i64", "add"),
        ("u8", "max"),
    ]:
        cases = (
            Case(
                "",
                "reduce_window",
                (16 * M,),
                dtype,
                window=(size,),
                strides=(1,),
                padding=(0,),
                combiner=combiner,
            )
            for size in (10, 10000)
        )
        short, long = milliseconds(*map(prepare, cases))
        print(f"  {dtype} {combiner:4}{short:8.2f} ms{long:8.2f} ms{long / short:6.2f}x")


def growth():
    print("A tenth of each workload against all of it, with the whole one's scratch")
    for case in workloads.HEADLINE:
        scaled = (
            {"count": case.count // 10}
            if case.count
            else {"shape": (case.shape[0] // 10, *case.shape[1:])}
        )
        part = dataclasses.replace(case, **scaled)
        whole = prepare(case)
        small, large = milliseconds(prepare(part), whole)
        scratch = whole.peak_bytes() - (0 if case.updates_in_place else whole.answer().nbytes)
        share = case.count / part.count if case.count else case.shape[0] / part.shape[0]
        print(
            f"  {case.name:4}{share:5.1f}x the input{large / small:6.1f}x the time"
            f"{scratch / 1024:8.0f} KiB"
        )
    print("Adding 1,024 rows of f32[n, 64] in place")
    for rows in (10**4, 10**5, 10**6, 10**7):
        call = prepare(Case("", "put", (rows, 64), count=1024))
        print(f"  n = {rows:<10}{milliseconds(call)[0] * 1e3:6.1f} us{call.peak_bytes():8} bytes")


def cpu_times(threads):
    """In a process of its own, as oneTBB's limit on threads is for the whole process."""
    with_tensorops.core.SetThreads(threads)
    row = []
    for case in workloads.HEADLINE:
        call, runs, start = prepare(case), 0, time.perf_counter()
        before = resource.getrusage(resource.RUSAGE_SELF)
        while time.perf_counter() < start + 0.3:
            call.run()
            runs += 1
        after = resource.getrusage(resource.RUSAGE_SELF)
        row.append((after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) / runs)
    print(f"{threads:8}" + "".join(f"{seconds * 1e3:7.2f}" for seconds in row))


def threads():
    print(
        "CPU milliseconds a call\n threads"
        + "".join(f"{case.name:>7}" for case in workloads.HEADLINE),
        flush=True,
    )
    for count in (1, 2, 8, 32):
        subprocess.run(
            [sys.executable, "-c", f"from kernels import costs; costs.cpu_times({count})"],
            check=True,
        )


def serial():
    print("Planned for 32 threads: the serial share, and the most that they could gain")
    for case in workloads.HEADLINE:
        call = prepare(case)
        runs = [call.serial_shares(32) for _ in range(9)]
        share, path = map(statistics.median, zip(*runs, strict=True))
        print(f"  {case.name:4}{share:7.2%}{1 / path:6.1f}x")


def seconds_after_pause(call):
    """As on a server between requests: the workers have gone to sleep."""
    times = []
    for _ in range(40):
        time.sleep(0.002)
        start = time.perf_counter()
        call.run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def scheduler():
    print("Plain parallel_for in an arena against ThreadPool: back to back, and after a pause")
    takes = [Case(f"{n} rows", "take", (M, 128), count=n) for n in (512, 2048, 8192, 32768)]
    for case in takes + workloads.HEADLINE:
        call, rounds = prepare(case), {True: [], False: []}
        for _ in range(5):
            for plain, times in rounds.items():
                with_tensorops.core.UsePlainParallelFor(plain)
                paused = seconds_after_pause(call) if case in takes else 0
                times.append((median_seconds([call.run], 0.04), paused))
        plain, ours = (map(statistics.median, zip(*rounds[key], strict=True)) for key in rounds)
        cells = (f"{b * 1e6:10.1f} us{a / b:6.2f}x" for a, b in zip(plain, ours, strict=True) if b)
        print(f"  {case.name:11}" + "".join(cells), flush=True)


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (computations, windows, growth, threads, serial, scheduler)
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
