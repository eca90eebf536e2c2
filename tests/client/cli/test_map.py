"""`map` takes its computation as the other operations do."""

import json

SCALE = {
    "instructions": [{"name": "product", "op": "OPCODE_MULTIPLY", "operands": ["x0", "x1"]}],
    "results": ["product"],
}


def test_a_computation_is_json_or_a_file_of_it(cli):
    (cli.folder / "scale.json").write_text(json.dumps(SCALE))
    flags = ["map", "--operands", "[[1], [2]]", "--operands", "[3, 4]", "--computation"]
    assert cli.values(*flags, SCALE) == [[3, 4], [6, 8]]
    assert cli.values(*flags, "scale.json", "--local") == [[3, 4], [6, 8]]


def test_in_place_the_results_replace_the_first_operands(cli, name):
    cli("copy", "--operand", "f32:[2, 4]", "--result", f"@{name}")
    stored, half = ["--operands", f"@{name}"], ["--operands", "f32:0.5"]
    cli("map", *stored, *half, "--computation", SCALE, "--in-place")
    assert cli.values("download", name) == [1, 2]
    for flags, reason in [
        ([*half, *stored, "--computation", SCALE], "needs a stored operand"),
        ([*stored, "--computation", {"results": ["x0", "x0"]}], "each of 2 results"),
        (stored, "computation is not given"),
    ]:
        process = cli.start("map", *flags, "--in-place")
        assert reason in process.communicate(timeout=60)[1]
        assert process.returncode != 0
