"""The commands append, resize, attrs, mv and snapshot."""

import json

import numpy as np
import pytest


@pytest.fixture
def table(cli, name):
    cli("upload", name, cli.save("table.npy", np.float32([[1, 2], [3, 4]])))
    return name


def test_append_takes_a_literal_a_file_or_a_stored_tensor(cli, table):
    assert "the first new row is 2\n" in cli("append", table, [[5, 6]])
    assert cli.json("append", table, "table.npy")["first_rows"] == [3]
    cli("resize", f"@{table}", 3)
    cli("append", "--operand", f"@{table}", "--rows", f"@{table}", "--in-place")
    cli("resize", table, "--size", 7)
    assert cli.values("download", table) == [[1, 2], [3, 4], [5, 6]] * 2 + [[0, 0]]


def test_a_repeated_append_gets_its_first_answer(cli, table):
    append = "append", table, [[5, 6]], "--request-id", table
    cli(*append)
    cli("append", table, [[7, 8]])
    repeat = cli.json(*append)
    assert (repeat["first_rows"], repeat["replayed"]) == ([2], True)
    assert cli.json("ls", table)[0]["shape"] == [4, 2]


@pytest.mark.parametrize(
    ("code", "command", "arguments", "message"),
    [
        (2, "append", [[[1, 2, 3]]], "[1, 3]"),
        (2, "append", [[1, 2]], "shape [2]"),
        (2, "append", ["i64:[[1, 2]]"], "i64"),
        (2, "append", [], "rows"),
        (2, "resize", [-1], "negative"),
        (2, "resize", ["1.5"], "not a valid"),
        (2, "resize", [], "size is not given"),
        (2, "resize", [1, "--size", 2], "excludes"),
        (2, "attrs", ["a=1", "model=v2"], "quotes"),
        (2, "attrs", ["loss=NaN"], "not JSON"),
        (2, "attrs", ["step"], "KEY=JSON"),
        (6, "attrs", [f'notes="{"x" * 70_000}"'], "limit is 65536"),
        (2, "mv", [], "pairs"),
        (2, "mv", ["@"], "name"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_is_explained_and_changes_nothing(cli, table, code, command, arguments, message):
    before = cli.json("ls", table)
    assert message in cli.fails(code, command, table, *arguments)
    assert cli.json("ls", table) == before


def test_attrs_sets_removes_and_prints_exact_json(cli, table):
    assert cli("attrs", table) == "{}\n"
    cli("attrs", table, f"step={2**70 + 1}", 'ü="a=b"', "sizes=[1, 2]", "old=null")
    cli("attrs", table, "--remove", "old", "new=true")
    expected = {"step": 2**70 + 1, "ü": "a=b", "sizes": [1, 2], "new": True}
    assert json.loads(cli("attrs", table)) == cli.json("ls", table)[0]["attributes"] == expected
    cli.fails(4, "attrs", table, "--clear", "--if-version", f"{table}=1")
    cli("attrs", table, "--clear", "only=1")
    assert cli.json("attrs", table) == {"only": 1}
    cli.fails(3, "attrs", table + "-missing", "a=1")


def test_bench_changes_only_the_attributes_of_its_own_copy(cli, table):
    change = {"attributes": [{"name": f"@{table}", "set": {"step": "1"}}]}
    (cli.folder / "change.json").write_text(json.dumps(change))
    cli("bench", "--request", "change.json", "--duration", 0.05, "--warmup", 0)
    assert cli.json("attrs", table) == {}
    cli("run", "change.json")
    assert cli.json("attrs", table) == {"step": 1}


def test_mv_swaps_once_and_refuses_a_name_that_stays_taken(cli, table):
    other = table + "-other"
    cli("upload", other, cli.save("x.npy", [9]))
    assert other in cli.fails(4, "mv", table, other)
    assert "twice" in cli.fails(2, "mv", table, "a", f"@{table}", "b")
    for _ in range(2):
        cli("mv", table, other, other, table, "--request-id", table)
    assert cli.values("download", table) == [9]
    assert cli.values("download", other) == [[1, 2], [3, 4]]


def test_a_snapshot_is_listed_cloned_rolled_back_and_deleted(cli, table):
    cli("snapshot", "create", table, "--prefix", table)
    cli.fails(4, "snapshot", "create", table)
    [listed] = [each for each in cli.json("snapshot", "list") if each["name"] == table]
    assert (listed["prefix"], listed["tensors"], listed["bytes"]) == (table, 1, 16)
    assert listed["time"] in cli("snapshot", "list")
    cli("resize", table, 0)
    cli("snapshot", "clone", table, "old/")
    assert cli.values("download", f"old/{table}") == [[1, 2], [3, 4]]
    assert cli.values("download", table) == []
    cli("snapshot", "rollback", table)
    assert cli.values("download", table) == [[1, 2], [3, 4]]
    cli("snapshot", "delete", table)
    for command in ["rollback", table], ["delete", table], ["clone", table, "new/"]:
        assert "cause: no_such_snapshot" in cli.fails(3, "snapshot", *command)
    cli.fails(2, "snapshot")
