"""Random programs give one server's bits and one server's errors, directly and by a gateway."""

import os
from collections import Counter

import numpy as np
import pytest
from random_steps import READS, WRITES, Draws

import tensorops

TABLES = int(os.environ.get("TENSOROPS_TABLES", "100"))


def outcome(call, *arguments):
    try:
        return call(*arguments)
    except (tensorops.Error, IndexError, ValueError) as error:
        return type(error), str(error)


def assert_same(found, expected, rounds=False):
    if expected is None or isinstance(expected, tuple):
        assert found == expected
    elif isinstance(expected, list):
        assert isinstance(found, list), found
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    else:
        assert not isinstance(found, tuple), found
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        if rounds and expected.dtype.kind in "fc":
            tolerance = 32 * np.finfo(expected.dtype).eps
            np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
        else:
            assert found.tobytes() == expected.tobytes(), (found, expected)


def one_step(draws):
    operation = draws.pick(READS + WRITES)
    fields = getattr(draws, operation)()
    rounds = operation == "bag" and fields["combiner"] in ("add", "mean", "multiply")
    return operation, lambda table: getattr(table, operation)(**fields), rounds


def several_reads(draws):
    """Each is of the tensor, or of a view of it."""
    reads = []
    for operation in [draws.pick([name for name in READS if name != "bag"]) for _ in range(2)]:
        whole, (box, shape) = draws.shape, draws.box()
        if viewed := draws.chance(0.7):
            draws.shape = tuple(shape)
        reads.append((box if viewed else None, operation, getattr(draws, operation)()))
        draws.shape = whole

    def run(table):
        batch = table._client.batch()
        for box, operation, fields in reads:
            getattr(batch, operation)(batch.subview(table, **box) if box else table, **fields)
        return batch.run()

    def run_for_code(table):
        # With two faults, one server names the first that it runs into, and a check the other.
        found = outcome(run, table)
        return ("refused",) if isinstance(found, tuple) else found

    return "reads", run_for_code, False


def indexing(draws):
    key = draws.key()
    if draws.chance(0.5):
        return "getitem", lambda table: table.read(key)[0], False
    selected = outcome(np.empty(draws.shape).__getitem__, key)
    value = draws.broadcasting(() if isinstance(selected, tuple) else selected.shape)
    return "setitem", lambda table: table.__setitem__(key, value), False


@pytest.mark.filterwarnings("ignore:Out of bound index found")
def test_random_programs_match_one_server(client, single, name):
    succeeded, failed = Counter(), Counter()
    for seed in range(TABLES):
        draws = Draws([seed, len(client.shards)])
        values = draws.values(draws.shape)
        tables = [c.create(name, values, overwrite=True, ephemeral=True) for c in (client, single)]
        for number in range(30):
            kind, call, rounds = draws.pick([one_step] * 4 + [several_reads, indexing])(draws)
            found, expected = (outcome(call, table) for table in tables)
            try:
                assert_same(found, expected, rounds)
                if kind in (*WRITES, "setitem"):
                    assert_same(*map(np.asarray, tables))
            except AssertionError as error:
                pytest.fail(f"seed {seed}, request {number}: {kind} on {tables[0]}: {error}")
            (failed if isinstance(expected, tuple) else succeeded)[kind] += 1
    for kind in *READS, *WRITES, "reads", "getitem", "setitem":
        assert succeeded[kind] > failed[kind], kind
    assert len(failed) > 10


@pytest.mark.parametrize("shape", [(), (0, 3), (1, 5), (2,), (7, 3), (1001, 33)])
@pytest.mark.parametrize(
    ("dtype", "fill"),
    [
        ("f4", {"normal": (1, 2), "seed": 7}),
        ("f2", {"uniform": (-1, 1), "seed": 8, "first_position": 2**64 - 5}),
        ("i4", {"uniform": (0, 1000), "seed": 9}),
        ("c8", {"value": 2 + 3j}),
    ],
)
def test_fill_gives_one_servers_bits(client, single, name, shape, dtype, fill):
    tables = [c.create(name, shape=shape, dtype=dtype, **fill) for c in (client, single)]
    assert_same(*map(np.asarray, tables))
