"""The command line, with a list of shards or a gateway as its address."""

import json

import numpy as np
import pytest
from clusters import cli


def test_the_commands_work_as_on_one_server(client, name, tmp_path):
    address = client.address
    np.save(tmp_path / "t.npy", np.asfortranarray(np.arange(12).reshape(6, 2)))
    cli(address, "upload", name, tmp_path / "t.npy")
    assert "exists already" in cli(address, "upload", name, tmp_path / "t.npy", code=4)
    table = "--operand", "@" + name
    cli(address, "put", *table, "--indices", "[5,0]", "--updates", "100", "--in-place")
    cli(address, "take", *table, "--indices", "[5,3,0]", "-o", tmp_path / "rows.npy")
    assert np.load(tmp_path / "rows.npy").tolist() == [[100, 100], [6, 7], [100, 100]]
    cli(address, "take", *table, "--indices", "[6]", code=5)
    [listed] = json.loads(cli(address, "--json", "ls", name))
    assert (listed["name"], listed["shape"]) == ("@" + name, [6, 2])
    assert "tensors" in cli(address, "info")
    cli(address, "rm", name)
    cli(address, "rm", name, code=3)


@pytest.mark.parametrize("workload", ["mix", "bag", "histogram"])
def test_bench_finds_every_answer_right(client, workload):
    load = "--rows", 500, "--batch", 16, "-c", 2, "--pipeline", 8, "-d", 0.2, "--warmup", 0
    cli(client.address, "bench", workload, *load)
    assert not client.tensors("bench-")
