import json

import numpy as np
import pytest

from support.grpc_client import message_class

TABLE = np.arange(12, dtype="f4").reshape(4, 3)
LOOKUP = {"steps": [{"take": {"operand": "table", "indices": "ids"}}]}


@pytest.fixture
def table(cli, name):
    cli("upload", name, cli.save("table.npy", TABLE))
    return f"@{name}"


def test_every_operation_has_a_command_with_every_field(cli):
    for operation in message_class("Step").DESCRIPTOR.oneofs[0].fields:
        text = cli(operation.name, "--help")
        assert [f.name for f in operation.message_type.fields if f"--{f.name}" not in text] == []
    assert "The dimension that the indices address." in cli("take", "--help")


def test_a_small_result_prints_as_an_array(cli, table):
    text = cli("take", "--operand", table, "--indices", "[3,0]")
    assert text == "result: f32[2, 3]\n[[ 9, 10, 11],\n [ 0,  1,  2]]\n"


def test_a_large_result_prints_its_edges(cli):
    text = cli("copy", "--operand", cli.save("x.npy", np.arange(2000)))
    assert text == "result: i64[2000]\n[0, 1, 2, ..., 1997, 1998, 1999]\n"


@pytest.mark.parametrize("where", [[], ["--local"]])
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("take --operand table.npy --indices=-1,0 --wrap-negative --axis -1", TABLE[:, [-1, 0]]),
        ("slice --operand table.npy --start_indices 1,0 --limit-indices [4,3] --strides 2,2",
         TABLE[1::2, ::2]),
        ("take --operand table.npy --indices 9 --out-of-bounds fill --fill-value 7", [7, 7, 7]),
        ("pad --operand [1,2] --edge-padding-low -1 --edge-padding-high 2 --padding-value -5",
         [2, -5, -5]),
        ("filter-by-mask --operand 1.5,2,3 --mask [true,false,True]", [1.5, 3]),
        ("fill --dtype u8 --shape 2 --value 200", [200, 200]),
        ("fill --dtype i32 --shape 3 --uniform 4,5 --seed 1", [4, 4, 4]),
        ("copy --operand u64:[18446744073709551615]", [2**64 - 1]),
        ("copy --operand [9007199254740993]", [2**53 + 1]),
        ("copy --operand f32:[nan,-inf]", ["NaN", "-Infinity"]),
        ("copy --operand ((1,),(2,))", [[1], [2]]),
        ("copy --operand c64:2", [2, 0]),
        ("copy --operand i64:[9007199254740993,1.0,-0.0,250e-1,true]", [2**53 + 1, 1, 0, 25, 1]),
        ("copy --operand u64:[1.8446744073709551615e19]", [2**64 - 1]),
        ("copy --operand [9007199254740992,-0.5]", [2**53, -0.5]),
        ("copy --operand f64:[9007199254740993]", [2**53]),
        ("convert --operand 1.5 --dtype i32", 1),
    ],
)  # fmt: skip
def test_flags_and_literals(cli, where, arguments, expected):
    cli.save("table.npy", TABLE)
    assert cli.values(*arguments.split(), *where) == np.asarray(expected, object).tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [("3\r\n7\r\n1\r\n", [3, 7, 1]), (str(np.eye(2) - 2), [[-1, -2], [-2, -1]]), ("u8: 3", 3)],
)
def test_white_space_parts_a_literals_values(cli, text, expected):
    assert cli.values("--local", "copy", "--operand", text) == expected


@pytest.mark.parametrize("text", ["1,5 2,5", "1,2\n3,4", "1 000, 2 000"])
def test_a_mix_of_commas_and_white_space_is_refused(cli, text):
    assert "only some" in cli.fails(2, "--local", "copy", "--operand", text)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("[9007199254740993, 0.5]", "would be rounded"),
        ("[9223372036854775809, 1]", "does not fit i64"),
        ("i64:9007199254740992.5", "whole"),
        ("i8:1.00000000000000000001", "whole"),
        ("i64:1e-999", "whole"),
        ("i32:nan", "whole"),
        ("u64:-1", "does not fit u64"),
        ("bool:2", "does not fit bool"),
        ("f16:70000", "does not fit f16"),
        ("c64:1e39", "does not fit c64"),
        ("1e999", "does not fit f64"),
    ],
)
def test_a_literal_that_would_change_is_refused(cli, text, reason):
    assert reason in cli.fails(2, "--local", "copy", "--operand", text)


def test_a_file_is_not_converted_to_the_tensors_dtype(cli, table):
    put = ["put", "--operand", table, "--indices", 0, "--in-place"]
    assert "i64" in cli.fails(2, *put, "--updates", cli.save("x.npy", 2**24 + 1))
    assert cli.values("download", table) == TABLE.tolist()


def test_a_result_replaces_a_tensor_only_when_told_to(cli, table):
    copy = ["copy", "--operand", cli.save("ones.npy", np.ones_like(TABLE)), "--result", table]
    for flags in [], ["--infer"], ["--if-version", "missing=0"]:
        text = cli.fails(4, *copy, *flags)
        assert "--overwrite" in text and "name_taken" in text
    assert "version_conflict" in cli.fails(4, *copy, "--if-version", f"{table}=0")
    assert cli.values("download", table) == TABLE.tolist()
    cli(*copy, "--if-version", f"{table}={cli.json('ls', table)[0]['version']}")
    cli("put", "--operand", table, "--indices", 0, "--updates", 5, "--result", table)
    assert cli.values("download", table)[:2] == [[5] * 3, [1] * 3]
    cli("copy", "--operand", 7, "--result", table, "--overwrite")
    assert cli.values("download", table) == 7


def test_index_vectors_are_last_and_reduce_takes_every_dimension_by_default(cli, table):
    points = [[0, 1], [2, 2]]
    gather = ["gather", "--operand", table, "--start-indices", points, "--slice-sizes=1,1"]
    gather += ["--collapsed-slice-dims=0,1", "--start-index-map=0,1"]
    assert cli.values(*gather) == [TABLE[0, 1], TABLE[2, 2]]
    assert cli.values(*gather, "--index-vector-dim=0") == [TABLE[0, 2], TABLE[1, 2]]
    scatter = ["scatter", "--inputs", table, "--scatter-indices", points, "--updates", [0, 0]]
    scatter += ["--inserted-window-dims=0,1", "--scatter-dims-to-operand-dims=0,1"]
    assert np.argwhere(cli.values(*scatter) != TABLE).tolist() == points
    assert cli.values("reduce", "--operand", table) == TABLE.sum()
    assert cli.values("reduce", "--operand", table, "--dimensions", []) == TABLE.tolist()


def test_an_update_changes_a_stored_tensor_only_in_place(cli, table):
    put = ["put", "--operand", table, "--indices", [1, 1], "--updates", 10, "--combiner", "add"]
    assert cli.values(*put)[1] == [23, 24, 25]
    assert cli.values("download", table) == TABLE.tolist()
    cli(*put, "--in-place")
    assert cli.values("download", table)[1] == [23, 24, 25]


def test_several_operands_and_a_computation(cli):
    computation = {
        "instructions": [{"name": "sum", "op": "OPCODE_ADD", "operands": ["old0", "new0"]}],
        "results": ["sum", "new1"],
    }
    flags = (
        "--inputs f32:[1,1] --inputs i8:[0,0] --scatter-indices [[1]] --updates [2] --updates [3]"
    )
    flags += " --inserted-window-dims 0 --scatter-dims-to-operand-dims 0 --index-vector-dim 1"
    cli("scatter", *flags.split(), "--computation", computation, "-o", "a.npy", "-o", "b.npy")
    assert cli.load("a.npy").tolist() == [1, 3]
    assert (cli.load("b.npy").tolist(), cli.load("b.npy").dtype) == ([0, 3], "i1")


def test_a_request_id_and_a_version_guard_a_write(cli, table):
    add = ["put", "--operand", table, "--indices", 0, "--updates", 1, "--combiner", "add"]
    before = cli.json("ls", table)[0]["version"]
    replies = [cli.json(*add, "--in-place", "--request-id", table) for _ in range(2)]
    assert [reply["replayed"] for reply in replies] == [False, True]
    cli.fails(4, *add, "--in-place", "--if-version", f"{table}={before}")
    assert cli.values("download", table)[0] == [1, 2, 3]


def test_a_mistake_in_the_output_stops_the_write(cli, table):
    put = ["put", "--operand", table, "--indices", 0, "--updates", 9, "--in-place"]
    assert "no output" in cli.fails(2, *put, "-o", "x.npy")
    assert cli.values("download", table) == TABLE.tolist()


def test_an_output_that_its_file_cannot_hold_stops_the_write(cli, name):
    steps = [
        {"copy": {"operand": "x"}, "results": [f"@{name}"]},
        {"filter_by_mask": {"operand": "x", "mask": "mask"}},
    ]
    (cli.folder / "r.json").write_text(json.dumps({"steps": steps}))
    run = ["run", "r.json", "mask=[false,true]", "-o", "out.safetensors"]
    assert "cannot hold c128" in cli.fails(2, *run, "x=c128:[1,2]")
    assert cli.json("ls", name) == []
    cli(*run, "x=[1,2]")
    assert cli.values("copy", "--operand", "out.safetensors") == [2]


@pytest.mark.parametrize("where", [[], ["--local"]])
def test_a_request_file_may_come_from_windows(cli, where):
    text = json.dumps(LOOKUP, indent=1).replace("\n", "\r\n")
    (cli.folder / "r.json").write_bytes(text.encode("utf-8-sig"))
    inputs = [f"table={cli.save('t.npy', TABLE)}", "ids=[2,0]"]
    assert cli.values("run", "r.json", *inputs, *where) == TABLE[[2, 0]].tolist()
    assert "result  f32[2, 3]" in cli("infer", "r.json", *inputs, *where)


def test_a_request_file_may_hold_its_payload(cli):
    inputs = [{"name": "x", "dtype": "DTYPE_U8", "shape": [3], "streamed": True}]
    request = {"inputs": inputs, "outputs": ["x"], "data": "AQID", "readable": True}
    (cli.folder / "r.json").write_text(json.dumps(request))
    assert cli.values("run", "r.json") == [1, 2, 3]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"steps": [{"take": {"operand": "x", "indexes": "y"}}]}', "indexes"),
        (b'{"steps": [{"take": {"out_of_bounds": "CLIP"}}]}', "CLIP"),
        (json.dumps(LOOKUP).encode("utf-16"), "UTF-16"),
        (b'{"inputs": [\n\n{"floats": [NaN]}]}', "3"),
        (b"", "empty"),
        (b"{}", "no steps"),
        (b'{"inputs": [{"name": "x", "dtype": "DTYPE_I8", "streamed": true}]}', "x=FILE"),
    ],
)
def test_a_bad_request_file_is_explained(cli, content, cause):
    (cli.folder / "r.json").write_bytes(content)
    assert cause in cli.fails(2, "run", "r.json")


def test_infer_gives_a_views_layout(cli, table):
    flags = ["--offsets", "3,1", "--sizes", "2,2", "--strides", "-2,1", "--infer"]
    assert "offset 10, strides [-6, 1]" in cli("subview", "--operand", table, *flags)


@pytest.mark.parametrize(
    ("code", "arguments", "cause"),
    [
        (2, "take --operand [[1],[2,3]] --indices 0", "--operand: its lists differ"),
        (2, "take --operand [1,x] --indices 0", "expected a number"),
        (2, "take --operand u8:[256] --indices 0", "does not fit u8"),
        (2, "take --operand [1] --indices 0 --axis one", "--axis"),
        (2, "take --operand [1] --indices 0 --out-of-bounds clip", "error, clamp"),
        (2, "take --operand [1] --indexes 0", "--indexes"),
        (2, "take --operand @x --indices 0 --local", "needs a server"),
        (2, "ls --local", "--local"),
        (2, "ls --timeout soon", "--timeout"),
        (3, "take --operand @missing --indices 0", "@missing"),
        (3, "take --operand missing.npy --indices 0", "missing.npy"),
        (3, "take --operand emb --indices 0", "@emb"),
        (2, "copy --operand 1 -o x.csv", "only .npy and .safetensors"),
        (2, "copy --operand 1 -o .", "a folder"),
        (3, "rm missing", "@missing"),
        (5, "take --operand [1,2] --indices 2", "OUT_OF_RANGE"),
        (6, "fill --dtype f32 --shape 1000000,1000000,1000", "RESOURCE_EXHAUSTED"),
    ],
)
def test_exit_codes_and_messages(cli, code, arguments, cause):
    assert cause in cli.fails(code, *arguments.split())
