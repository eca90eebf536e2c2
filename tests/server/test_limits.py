"""Limits, overload, stalled peers and deadlines."""

import contextlib
import itertools

import grpc
import numpy as np
import pytest
from helpers import MIB, SMALL_WINDOW, add, endless, eventually, refused, store, take, zeros

from support.grpc_client import read_reply, request, session_messages
from support.server import Refused


def test_limits_are_reported_and_enforced(start):
    flags = "--memory-limit 1.5g --max-rank 3 --max-steps 2 --max-message-size 2MiB --max-streams 9"
    client = start(*flags.split(), "--idle-timeout", "1m", "--threads", "3").client()
    info = client.info()
    limits = info.limits
    assert (info.threads, limits.memory_bytes, limits.max_rank) == (3, 1536 * MIB, 3)
    assert (limits.max_steps, limits.max_message_bytes, limits.max_streams) == (2, 2 * MIB, 9)
    assert (limits.idle_timeout.seconds, limits.request_id_lifetime.seconds) == (60, 600)
    assert limits.max_program_bytes == MIB
    with refused("RESOURCE_EXHAUSTED", f"the limit is {MIB}", "REASON_NEVER"):
        client.execute(**zeros("x" * MIB, [1]))
    with refused("RESOURCE_EXHAUSTED", "rank", "REASON_NEVER"):
        client.execute(**zeros("x", [1, 1, 1, 1]))
    with refused("RESOURCE_EXHAUSTED", "3 steps, but the limit is 2", "REASON_NEVER"):
        client.execute(steps=zeros("@x", [1])["steps"] * 3)
    with refused("RESOURCE_EXHAUSTED"):
        client.execute(**store("@x", np.zeros(3 * MIB, "u1")))
    assert client.names() == []


def test_a_full_server_refuses_a_call_only_if_no_stream_is_idle(start):
    server = start("--max-streams", "2", metrics="127.0.0.1:0")
    client = server.client()
    head, *rest = session_messages(**store("@t", np.ones(MIB)))
    with client.session() as first, client.session() as second:
        first.send([head])
        second.send([head])
        eventually(lambda: server.metrics()["tensorops_memory_used_bytes"] >= 16 * MIB)
        full = {"cause": "TOO_MANY_CALLS", "outcome": "NOT_EXAMINED"}
        with refused("RESOURCE_EXHAUSTED", "2 open calls", "REASON_RETRY_LATER", **full):
            client.info()
        assert client.health() == "SERVING"

        def is_served():
            with contextlib.suppress(Refused):
                return client.info()

        first.send(rest)
        first.receive()
        eventually(is_served)
        with refused("UNAVAILABLE", cause="IDLE_STREAM", outcome="NOT_EXAMINED"):
            first.receive()
        second.send(rest)
        assert "@t" in second.receive().versions


def test_a_compressed_request_is_refused(client):
    message = request(**store("@t", np.zeros(MIB)))
    with pytest.raises(Refused):
        read_reply(client.start(message, compression=grpc.Compression.Gzip))
    assert client.names() == []


def test_memory_that_is_busy_means_later_and_memory_that_is_stored_means_never(start):
    client = start("--memory-limit", "32MiB", "--memory-wait", "50ms").client()
    client.execute(**zeros("@t", [2 * MIB], ephemeral=True))
    with refused("RESOURCE_EXHAUSTED", "stored tensors take", "REASON_NEVER"):
        client.execute(**zeros("x", [3 * MIB]))
    with client.session() as session:
        session.send([request(**store("@u", np.zeros(MIB)), streamed=True)])
        eventually(lambda: client.info().memory_used_bytes >= 24 * MIB)
        with refused("RESOURCE_EXHAUSTED", "in use", "REASON_RETRY_LATER"):
            client.execute(**zeros("x", [MIB]))


def test_parsing_a_long_list_counts_against_the_limit(start):
    client = start("--memory-limit", "32MiB").client()
    message = request(inputs=[{"name": "x", "dtype": "DTYPE_U8", "shape": [2 * MIB]}])
    message.inputs[0].ints.extend([0] * (2 * MIB))
    with refused("RESOURCE_EXHAUSTED", "parsing the request", "REASON_NEVER"):
        read_reply(client.start(message))
    ints = [{"name": "x", "dtype": "DTYPE_U8", "shape": [100_000], "ints": [1] * 100_000}]
    with client.session() as session:
        session.send([request(inputs=ints, outputs=["x"])])
        assert session.receive().output.sum() == 100_000
        eventually(lambda: client.info().memory_used_bytes == 0)


def test_a_request_waits_for_memory(start):
    server = start("--memory-limit", "32MiB", "--memory-wait", "1m", metrics="127.0.0.1:0")
    client = server.client()
    with client.session() as session:
        session.send([request(**store("@u", np.zeros(3 * MIB)), streamed=True)])
        eventually(lambda: client.info().memory_used_bytes >= 24 * MIB)
        waiting = client.start(request(**zeros("x", [2 * MIB])))
        eventually(lambda: server.metrics()["tensorops_waiting_requests"] == 1)
    assert read_reply(waiting).output.size == 2 * MIB


def stalled_download(server, name):
    """Reads the first message, and leaves the rest for later."""
    call = server.client(options=SMALL_WINDOW).start(request(outputs=[name]))
    return itertools.chain([next(call)], call)


def test_stalled_readers_see_one_version_and_hold_up_no_writer(server, client):
    array, rng = np.arange(4 * MIB + 77), np.random.default_rng(8)
    version = client.upload("@t", array, ephemeral=True).versions
    downloads = []
    for _ in range(3):
        downloads.append((stalled_download(server, "@t"), array.copy(), version))
        ids = [0, len(array) - 1, *rng.integers(0, len(array), 500)]
        version = client.execute(**add("@t", ids, 1)).versions
        np.add.at(array, ids, 1)
    client.delete("@t")
    for messages, expected, expected_version in downloads:
        reply = read_reply(messages)
        assert np.array_equal(reply.output, expected)
        assert reply.versions == expected_version
    eventually(lambda: client.info().memory_used_bytes == 0)


@pytest.mark.parametrize("replace", [False, True])
def test_when_memory_runs_out_the_download_is_aborted_and_not_the_write(start, replace):
    server = start("--memory-limit", "48MiB")
    client = server.client()
    client.execute(**zeros("@t", [4 * MIB], ephemeral=True))
    messages = stalled_download(server, "@t")
    if replace:
        client.delete("@t")
        client.execute(**zeros("@t", [4 * MIB], ephemeral=True))
    else:
        client.execute(**add("@t", range(0, 4 * MIB, 512), 1))
    with refused("ABORTED", "start it again", "REASON_RETRY_LATER"):
        read_reply(messages)


def test_idle_and_stalled_peers_lose_their_streams(start):
    server = start("--idle-timeout", "300ms")
    client = server.client()
    client.execute(**zeros("@t", [4 * MIB], ephemeral=True))
    resting = client.info().memory_used_bytes
    download = stalled_download(server, "@t")
    with client.session() as upload:
        upload.send([request(**store("@u", np.zeros(MIB)), streamed=True)])
        with refused("UNAVAILABLE", "idle"):
            upload.receive()
    eventually(lambda: client.info().memory_used_bytes == resting)
    with pytest.raises(Refused):
        read_reply(download)


@pytest.mark.parametrize("how", ["deadline", "timeout", "cancel"])
def test_a_running_kernel_stops_and_starves_nobody(client, how):
    client.execute(**zeros("@t", [4 * MIB], "F32"))
    client.execute(**zeros("@other", [4]))
    resting = client.info().memory_used_bytes
    call = client.start(
        endless(**({"timeout": "0.5s"} if how == "timeout" else {})),
        timeout=0.5 if how == "deadline" else None,
    )
    eventually(lambda: call.done() or client.info().memory_used_bytes > resting + MIB)
    client.execute(**add("@other", [0], 1))
    if how == "cancel":
        assert call.cancel()
    else:
        with refused("DEADLINE_EXCEEDED"):
            read_reply(call)
    client.delete("@t")


def test_a_request_gives_up_waiting_for_a_lock(client):
    client.execute(**zeros("@t", [4 * MIB], "F32"))
    resting = client.info().memory_used_bytes
    holder = client.start(endless())
    eventually(lambda: client.info().memory_used_bytes > resting + MIB)
    # The holder reserves its memory before it takes its lock, so a write can still get in first.
    with refused("DEADLINE_EXCEEDED"):
        for _ in range(100):
            client.execute(**add("@t", [0], np.float32(0), timeout="0.05s"))
    with refused("DEADLINE_EXCEEDED"):
        client.execute(**add("@t", [0], np.float32(1), timeout="0.05s"))
    assert client.execute(**take("@t", [0])).output == [0]
    holder.cancel()
