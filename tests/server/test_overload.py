"""More load than the memory limit has room for."""

import collections
import functools
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from helpers import MIB, SANITIZED, SOAK, eventually, figure, refused, store, take, zeros

from support.grpc_client import read_reply, request, session_messages
from support.server import Refused

LIMIT = 128 * MIB
SUM = {"reduce": {"operand": "x", "dimensions": [0]}}


# Made once, or the clients would be too slow to overload anything.
@functools.cache
def upload_messages():
    parts = session_messages(inputs={"x": np.zeros(4 * MIB)}, steps=[SUM])
    return [part.SerializeToString() for part in parts]


@functools.cache
def one_message(size):
    steps = [*zeros("y", [32 * MIB - size], "U8")["steps"], SUM]
    return request(inputs={"x": np.zeros(size // 8)}, steps=steps).SerializeToString()


def results(client):
    sum(len(message.data) for message in client.start(request(**take("@t", [0] * 512))))


def uploads(client):
    with client.session() as session:
        session.send(upload_messages())
        session.receive()


def messages(client):
    read_reply(client.start(one_message(4 * MIB)))


def longest_messages(client):
    """On a stream that is already open, so that nothing announces them."""
    with client.session() as session:
        session.execute(**zeros("x", [1]))
        session.send([one_message(16 * MIB - 1024)])
        session.receive()


def offer(client, load, rounds):
    """Each load asks for 32 MiB at a time. This counts the answers."""
    answers = collections.Counter()
    for _ in range(rounds):
        try:
            load(client)
            answers["OK"] += 1
        except grpc.RpcError as error:
            answers[error.code().name] += 1
        except Refused as refusal:
            answers[refusal.code] += 1
    return answers


def peak_within_bound(server):
    peak = server.peak_resident_bytes()
    assert SANITIZED or peak <= LIMIT * 1.1 + 100 * MIB
    return peak


@pytest.mark.parametrize("load", [results, uploads, messages, longest_messages])
def test_ten_times_the_memory_limit_is_survived(start, load):
    server = start("--memory-limit", str(LIMIT), "--memory-wait", "200ms")
    client = server.client()
    client.execute(**zeros("@t", [4, 8192]))
    resting = client.info().memory_used_bytes
    assert offer(client, load, 1) == {"OK": 1}
    clients = [server.client() for _ in range(40)]
    with ThreadPoolExecutor(len(clients)) as pool:
        offers = [pool.submit(offer, each, load, 20 if SOAK else 2) for each in clients]
    answers = sum((future.result() for future in offers), collections.Counter())
    assert answers["OK"] > 0
    assert set(answers) <= {"OK", "RESOURCE_EXHAUSTED"}
    peak = peak_within_bound(server)
    eventually(lambda: client.info().memory_used_bytes == resting)
    assert offer(client, load, 2) == offer(server.client(), load, 2) == {"OK": 2}
    figure(f"overload by {load.__name__}: {dict(answers)}, peak resident {peak // MIB} MiB")


@pytest.mark.skipif(SANITIZED, reason="only the resident size is at stake")
def test_tiny_tensors_up_to_the_memory_limit_leave_the_server_in_service(start):
    server = start("--memory-limit", str(LIMIT), "--memory-wait", "0s")
    client = server.client()
    with refused("RESOURCE_EXHAUSTED", "bytes of memory"):
        for first in range(0, LIMIT // 512, 250):
            steps = [zeros(f"@{first + i}", [1])["steps"][0] for i in range(250)]
            client.execute(steps=steps, ephemeral=True)
    peak_within_bound(server)
    assert client.download("@0").tolist() == [0]


def test_a_message_far_past_the_memory_limit_is_refused_on_its_way_in(start):
    server = start("--memory-limit", str(LIMIT))
    client = server.client()
    with refused("RESOURCE_EXHAUSTED"):
        client.execute(**store("@t", np.zeros(3 * LIMIT, "u1")))
    peak_within_bound(server)
    assert client.names() == []
