"""The rules of a Session stream."""

import numpy as np
import pytest
from helpers import MIB, add, eventually, refused, store, take, zeros

from support.grpc_client import message_class, request, session_messages

ROW = np.arange(6, dtype="i8")


def data(size):
    return message_class("ExecuteRequest")(data=bytes(size))


@pytest.fixture
def session(client):
    with client.session() as opened:
        yield opened


@pytest.mark.parametrize("ephemeral", [False, True])
def test_pipelined_requests_take_effect_and_are_answered_in_order(session, ephemeral):
    session.execute(**zeros("@n", [1], ephemeral=ephemeral))
    group = [request(**add("@n", [0], 1)), request(**take("@n", [9])), request(outputs=["@n"])]
    session.send(group * 200)
    session.end()
    for count in range(1, 201):
        session.receive()
        with refused("OUT_OF_RANGE", reason="REASON_NEVER"):
            session.receive()
        assert session.receive().output == [count]
    assert list(session.call) == []


def test_a_download_does_not_see_the_write_behind_it(session):
    session.execute(**zeros("@t", [MIB], ephemeral=True))
    session.send([request(outputs=["@t"]), request(**add("@t", [MIB - 1], 1))] * 2)
    last_values = [reply.output[-1] for reply in [session.receive() for _ in range(4)][::2]]
    assert last_values == [0, 1]


def test_a_new_request_fails_an_unfinished_one(session, client):
    session.send([request(**store("@t", ROW), streamed=True), data(5)])
    session.send(session_messages(**store("@u", ROW), chunk=7))
    with refused("INVALID_ARGUMENT", "43 bytes shorter"):
        session.receive()
    session.receive()
    assert client.names() == ["@u"]


def test_ending_the_stream_fails_an_unfinished_request(session):
    session.send([request(**store("@t", ROW), streamed=True)])
    session.end()
    with refused("INVALID_ARGUMENT", "48 bytes shorter"):
        session.receive()


def test_data_after_an_error_is_dropped(session):
    session.send([request(**store("@t", ROW), streamed=True), data(49), data(3), data(0)])
    with refused("INVALID_ARGUMENT", "longer"):
        session.receive()
    assert "@t" in session.execute(**store("@t", ROW)).versions


def test_a_malformed_request_fails_alone(session):
    session.send([b"\x1a\x01\xff"])
    with refused("INVALID_ARGUMENT", "not a valid"):
        session.receive()
    assert "@t" in session.execute(**store("@t", ROW)).versions


def test_stray_data_ends_the_stream(session):
    session.execute(**store("@t", ROW))
    session.send([data(1)])
    with refused("INVALID_ARGUMENT", "nothing but data"):
        session.receive()
    assert session.call.done()


def test_a_large_request_is_refused_before_its_payload_arrives(session):
    session.send([request(**add("@absent", [0], np.zeros(MIB)), streamed=True)])
    with refused("NOT_FOUND"):
        session.receive()


def test_a_stalled_upload_meets_its_timeout(session):
    session.send([request(**store("@t", ROW, timeout="0.05s"), streamed=True)])
    with refused("DEADLINE_EXCEEDED"):
        session.receive()


def test_a_cancelled_upload_leaves_nothing_behind(session, client):
    session.send([request(**store("@t", np.zeros(4 * MIB)), streamed=True), data(MIB)])
    eventually(lambda: client.info().memory_used_bytes >= 32 * MIB)
    session.call.cancel()
    eventually(lambda: client.info().memory_used_bytes == 0)
    assert client.names() == []
