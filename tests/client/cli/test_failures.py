"""What a command says when it fails, and how to repeat it safely."""

import json

import pytest


def error_of(cli, code, *arguments):
    return json.loads(cli.fails(code, "--json", *arguments))["error"]


def test_a_failure_gives_its_cause_and_outcome(cli):
    error = error_of(cli, 3, "rm", "missing")
    assert "@missing" in error.pop("message")
    assert error == {"code": "NOT_FOUND", "cause": "no_such_tensor", "outcome": "not_applied"}
    text = cli.fails(5, "take", "--operand", [1], "--indices", 1)
    assert text.endswith("tensorops: cause: index_out_of_range; outcome: not_applied\n")


@pytest.mark.parametrize(
    ("command", "before", "after"),
    [
        ("put --operand @NAME --indices 0 --updates 1 --combiner add --in-place", [0], [1]),
        ("copy --operand [5] --result @NAME", None, [5]),
        ("upload NAME x.npy", None, [5]),
        ("rm NAME", [0], None),
    ],
)
def test_an_unknown_write_is_settled_by_the_id_that_is_printed(
    cli, server, proxy, name, command, before, after
):
    direct, words = server.client(), command.replace("NAME", name).split()

    def stored():
        return direct.download(f"@{name}").tolist() if f"@{name}" in direct.names() else None

    cli.save("x.npy", [5])
    if before:
        direct.upload(f"@{name}", before)
    proxy.cut_once(lambda _: stored() == after)
    text = cli.fails(8, *words, "--address", proxy.address, "--retry-time", 0)
    assert "cause: connection; outcome: unknown" in text
    cli(*words, *text.split()[-2:])
    assert stored() == after


def test_a_resend_that_reaches_no_server_stays_unknown(cli, own_server):
    own_server.stop()
    put = ["put", "--operand", "@t", "--indices", 0, "--updates", 1, "--in-place"]
    put += ["--address", own_server.address, "--connect-time", 0]
    assert error_of(cli, 8, *put)["outcome"] == "not_applied"
    error = error_of(cli, 8, *put, "--request-id", "mine")
    assert (error["outcome"], error["request_id"]) == ("unknown", "mine")


def test_a_command_that_stops_between_tensors_does_not_claim_that_nothing_changed(cli, name):
    cli("copy", "--operand", 1, "--result", f"@{name}")
    error = error_of(cli, 3, "rm", name, "missing")
    assert "after 1 of 2 tensors" in error["message"]
    assert error["outcome"] == "unknown" and "request_id" not in error


def test_a_write_whose_output_is_lost_was_applied(cli, name):
    request = {"steps": [{"copy": {"operand": "x"}, "results": [f"@{name}"]}], "outputs": ["x"]}
    (cli.folder / "r.json").write_text(json.dumps(request))
    run = ["run", "r.json", "x=1", "--if-version", f"{name}=0", "--request-id", name]
    assert error_of(cli, 6, *run, "-o", "/dev/full")["outcome"] == "applied"
    error = error_of(cli, 1, *run, "-o", "x.npy")
    assert (error["cause"], error["outcome"]) == ("outputs_lost", "applied")
