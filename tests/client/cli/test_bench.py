import json
import struct
import threading

import numpy as np
import pytest

from support.server import Server

SHORT = ["--duration", "0.15", "--warmup", "20ms", "--rows", "500", "--width", "8", "--batch", "16"]


@pytest.fixture(autouse=True)
def leaves_nothing(cli):
    yield
    assert cli.json("ls", "bench-") == []


def failed_run(cli, *arguments):
    out, error = cli.expect(9, "--json", "bench", *arguments)
    report = json.loads(out)
    assert not report["passed"]
    return report["runs"][0], error


@pytest.mark.parametrize(
    "arguments",
    [
        "lookup --pipeline 8",
        "push --distribution hot --durable",
        "bag --distribution zipf",
        "histogram --distribution zipf",
        "mix --write-fraction 0.5 -c 3",
    ],
)
def test_workloads_pass_on_a_sound_server(cli, arguments):
    (run,) = cli.json("bench", *arguments.split(), *SHORT)["runs"]
    assert (run["errors"], run["wrong_answers"]) == ({}, 0)
    assert 0 < run["calls"] == sum(bin["calls"] for bin in run["histogram"])
    assert list(run["latency_us"].values()) == sorted(run["latency_us"].values())
    assert run["histogram"][-1]["below_us"] / 2 <= run["latency_us"]["max"] + 0.1


def test_a_sweep_reports_each_concurrency(cli):
    text = cli("bench", "-c", "1,2", *SHORT)
    assert text.count("p99.9") == 2
    assert [line.split()[1] for line in text.splitlines() if line.startswith("callers")] == [
        "1",
        "2",
    ]


def test_an_open_loop_counts_a_stall_against_every_call_that_was_due(cli, proxy):
    def stall_once(data):
        if proxy.received > 5000:
            proxy.on_reply = lambda data: data
            threading.Event().wait(0.4)
        return data

    proxy.on_reply = stall_once
    flags = ["--rate", "200", "--duration", "0.5", "--warmup", "0", "--max-p99", "100ms"]
    run, error = failed_run(cli, "--address", proxy.address, *SHORT[4:], *flags)
    assert run["calls"] == 100
    assert run["latency_us"]["p50"] > 50_000
    assert "--max-p99" in error


@pytest.mark.parametrize("workload", ["lookup", "bag", "mix", "push"])
def test_a_wrong_answer_fails_the_run(cli, proxy, workload):
    def spoil(data):
        end = len(data)
        # Newer gRPC sends HTTP/2 WINDOW_UPDATE frames, of 13 bytes, behind a reply.
        while data[:end][-13:].startswith(b"\0\0\4\x08\0"):
            end -= 13
        last = struct.unpack("<f", data[:end][-4:].rjust(4))[0]
        is_value = len(data) > 500 and last >= 1 and last.is_integer()
        return data[: end - 4] + struct.pack("<f", last + 1) + data[end:] if is_value else data

    proxy.on_reply = spoil
    run, error = failed_run(cli, "--address", proxy.address, workload, *SHORT)
    assert run["wrong_answers"] > 0
    assert "wrong answer" in error


def test_errors_are_counted_by_code(cli, proxy):
    proxy.cut_once(lambda _: proxy.received > 3000)
    run, _ = failed_run(cli, "--address", proxy.address, "push", *SHORT[2:], "--duration", "0.5")
    assert (list(run["errors"]), run["wrong_answers"]) == (["UNAVAILABLE"], 0)


def test_a_users_request_writes_only_to_a_copy(cli, name):
    cli("upload", name, cli.save("t.npy", np.zeros(3, "i8")))
    before = cli.json("ls", name)
    put = {"operand": f"@{name}", "indices": "i", "updates": "i", "combiner": "COMBINER_ADD"}
    steps = [{"put": put, "results": [f"@{name}"]}, {"copy": {"operand": f"@{name}"}}]
    (cli.folder / "r.json").write_text(json.dumps({"steps": steps}))
    report = cli.json("bench", "--request", "r.json", "--input", "i=[1,2]", *SHORT)
    assert report["runs"][0]["calls"] > 0
    assert cli.json("ls", name) == before


@pytest.mark.parametrize("route", ["shards", "gateway"])
def test_another_writer_on_shards_is_no_wrong_answer(cli, own_server, tmp_path, route):
    (cli.folder / "r.json").write_text('{"outputs": ["@t"]}')
    with Server(tmp_path / "unused", "--shards", f"{own_server.address},") as gateway:
        there = ["--address", gateway.address if route == "gateway" else f"{own_server.address},"]
        cli(*there, "upload", "t", cli.save("t.npy", [0]), "--ephemeral")
        bench = cli.start(
            *there, "--json", "bench", "--request", "r.json", "-d", 0.5, "--warmup", 0
        )
        add = ["--indices", 0, "--updates", 1, "--combiner", "add", "--in-place"]
        while bench.poll() is None:
            cli(*there, "put", "--operand", "@t", *add)
        (run,) = json.loads(bench.communicate()[0])["runs"]
    assert (run["wrong_answers"], bench.returncode) == (0, 0)


@pytest.mark.parametrize(
    "flag",
    [
        "--workload=nothing",
        "--distribution=normal",
        "--rows=0",
        "--concurrency=1,0",
        "--zipf-exponent=1",
        "--rate=-1",
        "--write-fraction=nan",
        "--duration=0",
        "--batch=16777216",
    ],
)
def test_a_bad_setting_is_refused_by_name(cli, flag):
    assert flag.partition("=")[0] in cli.fails(2, "bench", flag)
