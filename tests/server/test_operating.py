"""Flags, logs and metrics."""

import json
import re
import subprocess

import numpy as np
import pytest
from helpers import MIB, add, eventually, refused, take, zeros

from support.server import StartFailed, binary


def run(*flags):
    command = [binary("tensorops-server"), *flags]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_version_is_the_one_that_the_server_reports(client):
    assert run("--version") == f"tensorops-server {client.info().version}\n"


def test_every_flag_has_an_environment_variable(start):
    text = run("--help")
    flags = set(re.findall(r"^\s+--([a-z-]+)", text, re.MULTILINE)) - {"help", "version"}
    assert len(flags) > 20
    for flag in flags:
        assert "TENSOROPS_SERVER_" + flag.upper().replace("-", "_") in text
    environment = {"TENSOROPS_SERVER_MAX_RANK": "5", "TENSOROPS_SERVER_MAX_STEPS": "6"}
    limits = start("--max-steps", "7", environment=environment).client().info().limits
    assert (limits.max_rank, limits.max_steps) == (5, 7)


@pytest.mark.parametrize("size", ["1536M", "1.5GiB", "1.5 gb", "1610612736"])
def test_sizes_are_read_as_people_write_them(start, size):
    assert start("--memory-limit", size).client().info().limits.memory_bytes == 1536 * MIB


@pytest.mark.parametrize(
    "flag",
    ["--memory-limit=lots", "--memory-limit=512", "--threads=-1", "--idle-timeout=30", "--typo"],
)
def test_a_bad_flag_is_named(start, flag):
    with pytest.raises(StartFailed, match=flag.partition("=")[0]):
        start(flag)


def test_the_data_folder_defaults_to_the_xdg_one(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert f"{tmp_path}/tensorops" in run("--help")


def test_failed_and_slow_requests_each_log_one_line_of_json(start):
    server = start("--log-format", "json", "--slow-request", "0s")
    client, name = server.client(), '@a"\n{"level":"forged"}'
    client.upload("@t", np.arange(3))
    with refused("NOT_FOUND"):
        client.delete(name)
    with refused("INVALID_ARGUMENT"):  # Not UTF-8, which protobuf itself logs.
        client.call("unary_unary", "Infer", "InferResponse", b"\x1a\x01\xff")
    server.stop()
    lines = {line["message"]: line for line in map(json.loads, server.log().splitlines()[::-1])}
    assert lines["request was slow"]["operation"] == "copy"
    failed = lines["request failed"]
    assert (failed["level"], failed["method"], failed["code"]) == (
        "warning",
        "DeleteTensor",
        "NOT_FOUND",
    )
    assert failed["error"].endswith(json.dumps(name))


def test_metrics_count_requests_bytes_memory_and_syncs(start):
    server = start("--memory-limit", "64MiB", metrics="127.0.0.1:0")
    client = server.client()
    client.upload("@t", np.zeros((1024, 1024), "f4"))
    client.execute(**add("@t", [1], np.float32(1)))
    client.download("@t")
    with refused("OUT_OF_RANGE"):
        client.execute(**take("@t", [1024]))
    with refused("UNIMPLEMENTED"):
        client.call("unary_unary", "Unbounded-label", "InferResponse", b"")

    metrics = {name.removeprefix("tensorops_"): value for name, value in server.metrics().items()}
    assert {
        name: value for name, value in metrics.items() if name.startswith("requests_total")
    } == {
        'requests_total{code="OK",method="Session",operation="copy"}': 1,
        'requests_total{code="OK",method="Execute",operation="put"}': 1,
        'requests_total{code="OK",method="Execute",operation="download"}': 1,
        'requests_total{code="OUT_OF_RANGE",method="Execute",operation="take"}': 1,
        'requests_total{code="UNIMPLEMENTED",method="Unknown",operation=""}': 1,
    }
    assert metrics['request_duration_seconds_sum{method="Execute",operation="put"}'] > 0
    for name in ("received_bytes_total", "sent_bytes_total", "stored_bytes", "memory_used_bytes"):
        assert 4 * MIB <= metrics[name] < 7 * MIB, name
    assert metrics["memory_limit_bytes"] == 64 * MIB
    assert metrics["sync_duration_seconds_count"] >= 2


def test_metrics_count_checkpoints(start):
    server = start("--checkpoint-size", "1KiB", metrics="127.0.0.1:0")
    client = server.client()
    client.execute(**zeros("@t", [1, 1024]))

    def write_and_count():
        client.execute(**add("@t", [0], 1))
        return server.metrics()["tensorops_checkpoint_duration_seconds_count"]

    eventually(write_and_count)


def test_the_open_calls_metric_follows_the_sessions(start):
    server = start(metrics="127.0.0.1:0")
    client = server.client()
    assert server.metrics()["tensorops_open_calls"] == 0
    with client.session() as first, client.session() as second:
        for session in first, second:
            session.execute(**zeros("@t", [1], ephemeral=True))
        assert server.metrics()["tensorops_open_calls"] == 2
    eventually(lambda: server.metrics()["tensorops_open_calls"] == 0)


def test_a_metrics_address_in_use_is_an_error(start, tmp_path):
    taken = start(metrics="127.0.0.1:0").metrics_address()
    with pytest.raises(StartFailed, match=f"cannot serve metrics on {taken}"):
        start(metrics=taken, data_dir=tmp_path / "second")
