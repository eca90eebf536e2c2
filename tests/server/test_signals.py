"""Stopping, and the signals that must not stop a server."""

import os
import signal
import socket
from pathlib import Path

import numpy as np
import pytest
from helpers import MIB, add_step, endless, eventually, refused, store, zeros

from support.grpc_client import message_class, read_reply, request, session_messages
from support.server import Refused, Server


def test_sigterm_turns_health_off_drains_and_exits(server, client):
    check = message_class("grpc.health.v1.HealthCheckRequest")()
    path, response = "/grpc.health.v1.Health/Watch", "grpc.health.v1.HealthCheckResponse"
    watch = client.call("unary_stream", path, response, check)
    assert next(watch).status == 1
    head, *rest = session_messages(**store("@t", np.ones(MIB)))
    with client.session() as idle, client.session() as busy:
        idle.execute(**zeros("x", [1]))
        busy.send([head])
        eventually(lambda: client.info().memory_used_bytes >= 8 * MIB)
        server.process.send_signal(signal.SIGTERM)
        assert next(watch).status == 2
        with refused("UNAVAILABLE", cause="STOPPING", outcome="NOT_EXAMINED"):
            idle.receive()
        # gRPC itself cancels a call that crosses its GOAWAY.
        with pytest.raises(Refused, match=r"UNAVAILABLE|CANCELLED"):
            client.names()
        busy.send(rest)
        busy.receive()
        assert server.wait() == 0
    assert server.start().client().download("@t").sum() == MIB


def test_the_drain_has_an_end(start):
    server = start("--drain-timeout", "100ms")
    client = server.client()
    client.execute(**zeros("@t", [4 * MIB], "F32"))
    resting = client.info().memory_used_bytes
    call = client.start(endless())
    eventually(lambda: client.info().memory_used_bytes > resting + MIB)
    assert server.stop() == 0
    with pytest.raises(Refused):
        read_reply(call)


def test_a_server_goes_on_serving_through_its_shutdown_delay(start):
    server = start("--shutdown-delay", "10m")
    client = server.client()
    server.process.send_signal(signal.SIGTERM)
    eventually(lambda: client.health() == "NOT_SERVING")
    assert client.upload("@t", [1]).versions
    server.kill()


def test_a_draining_server_tells_its_connections_to_go_away(server, client):
    settings, goaway = 4, 7
    host, _, port = server.address.rpartition(":")
    with socket.create_connection((host, int(port)), 60) as peer, client.session() as busy:
        peer.sendall(
            b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, settings, 0, 0, 0, 0, 0])
        )

        def await_frame(kind):
            while (header := peer.recv(9, socket.MSG_WAITALL)) and header[3] != kind:
                skip_body(header)
            assert header, "the connection was closed"
            skip_body(header)

        def skip_body(header):
            if size := int.from_bytes(header[:3]):
                peer.recv(size, socket.MSG_WAITALL)

        await_frame(settings)
        head, *rest = session_messages(**store("@t", np.ones(MIB)))
        busy.send([head])
        eventually(lambda: client.info().memory_used_bytes >= 8 * MIB)
        server.process.send_signal(signal.SIGTERM)
        await_frame(goaway)
        busy.send(rest)
        assert "@t" in busy.receive().versions
        assert server.wait() == 0


def processor_ticks(server):
    return int(Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()[11])


def test_the_drain_ends_even_a_step_that_is_writing_in_place(start):
    server = start("--drain-timeout", "100ms")
    client = server.client()
    client.upload("@kept", [7])
    client.execute(**zeros("@t", [1, 4 * MIB], "F32", ephemeral=True))
    before = processor_ticks(server)
    # It adds 2^40 times, which takes minutes.
    inputs = {"ids": np.zeros(MIB // 4, "i8"), "updates": np.float32(1)}
    call = client.start(request(inputs, steps=[add_step("@t")]))
    eventually(lambda: processor_ticks(server) > before + 30)
    assert server.stop() == 0
    with refused("UNAVAILABLE", outcome="UNSPECIFIED"):
        read_reply(call)
    assert server.start().client().download("@kept") == [7]


def test_a_hangup_does_not_stop_the_server(server, client):
    server.process.send_signal(signal.SIGHUP)
    assert client.upload("@t", [1]).versions
    assert server.stop() == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_server_that_is_still_starting_stops(tmp_path, number):
    """A token file that is a pipe holds the start up, as a long recovery would."""
    os.mkfifo(tmp_path / "tokens")
    server = Server(tmp_path / "data", f"--token-file={tmp_path / 'tokens'}")
    server.launch()
    with open(tmp_path / "tokens", "w"):
        server.process.send_signal(number)
        assert server.wait() == 0
