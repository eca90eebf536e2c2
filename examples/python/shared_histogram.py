"""Several processes fill one 3-D histogram, and lose no count when its server is killed.

It starts a server of its own, so tensorops-server must be on the path.
"""

import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from numpy.typing import NDArray

import tensorops

WORKERS, BATCHES, BATCH = 4, 200, 1000
BINS = 32
EDGES = np.linspace(-2.5, 2.5, BINS + 1)


def points_of(worker: int) -> NDArray[np.float64]:
    return np.random.default_rng(worker).normal(size=(BATCHES * BATCH, 3))


def fill(histogram: tensorops.StoredTensor, worker: int) -> None:
    for points in np.split(points_of(worker), BATCHES):
        cells = np.digitize(points, EDGES) - 1
        inside = ((cells >= 0) & (cells < BINS)).all(axis=1)
        # Nothing here knows of the restart: the client retries, and the server counts it once.
        np.add.at(histogram, tuple(cells[inside].T), 1)


def start_server(folder: str, address: str) -> tuple[subprocess.Popen[str], str]:
    command = ["tensorops-server", "--data-dir", folder, "--listen", address]
    command += ["--metrics-listen", "off", "--log-level", "warning"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    assert server.stdout is not None
    return server, server.stdout.readline().removeprefix("listening on ").strip()


def main(folder: str) -> None:
    every_point = np.concatenate([points_of(worker) for worker in range(WORKERS)])
    expected, _ = np.histogramdd(every_point, [EDGES] * 3)
    server, address = start_server(folder, "127.0.0.1:0")
    try:
        histogram = tensorops.connect(address).create("counts", shape=(BINS,) * 3, dtype="int64")
        with ProcessPoolExecutor(WORKERS, mp_context=get_context("spawn")) as pool:
            jobs = [pool.submit(fill, histogram, worker) for worker in range(WORKERS)]
            while (counted := histogram.sum()) < expected.sum() / 3 and not jobs[0].done():
                time.sleep(0.001)
            server.kill()
            server.wait()
            server, _ = start_server(folder, address)
            for job in jobs:
                job.result()
        np.testing.assert_array_equal(histogram, expected)
        print(f"killed the server after {counted} points; all {expected.sum():.0f} match NumPy's")
    finally:
        server.terminate()
        server.wait()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as data:
        main(data)
