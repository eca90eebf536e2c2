"""Which request ids a server remembers, and what it says of those that it does not."""

import numpy as np
import pytest
from helpers import MIB, SANITIZED, add, eventually, refused, store, take, zeros

from support.grpc_client import request
from support.request_ids import SHORT_LIFETIME, numbered_id, outlast_ids

EXPIRED = {"cause": "REQUEST_ID_EXPIRED", "outcome": "UNKNOWN", "reason": "REASON_NEVER"}


def test_a_numbered_id_is_a_repeat_until_its_writer_has_seen_the_answer(client):
    client.execute(**zeros("@t", [1]))
    first = add("@t", [0], 1, request_id=numbered_id("w", 0, 0))
    client.execute(**first)
    client.execute(**add("@t", [0], 1, request_id=numbered_id("w", 1, 0)))
    assert client.execute(**first).replayed
    client.execute(**add("@t", [0], 1, request_id=numbered_id("w", 2, 1)))
    with refused("ABORTED", **EXPIRED):
        client.execute(**first)
    assert client.download("@t") == [3]


@pytest.mark.parametrize("restart", [False, True])
def test_a_forgotten_numbered_id_is_never_applied_again(start, restart):
    server = start(*SHORT_LIFETIME)
    server.client().execute(**zeros("@t", [1]))
    write = add("@t", [0], 1, request_id=numbered_id("w"))
    server.client().execute(**write)
    if restart:
        server.kill()
        server.start()
    outlast_ids()
    with refused("ABORTED", **EXPIRED):
        server.client().execute(**write)
    assert server.client().download("@t") == [1]


def test_a_chosen_id_whose_resend_is_too_late_is_not_applied(client):
    client.execute(**zeros("@t", [1]))
    client.execute(**add("@t", [0], 1, request_id="known", resent_after="1s"))
    assert client.execute(**add("@t", [0], 1, request_id="known", resent_after="601s")).replayed
    with refused("ABORTED", **EXPIRED):
        client.execute(**add("@t", [0], 1, request_id="forgotten", resent_after="601s"))
    assert client.download("@t") == [1]


def test_an_id_from_the_future_is_refused_with_a_time_that_is_accepted(client):
    with refused("ABORTED", cause="REQUEST_ID_TOO_NEW", outcome="NOT_EXAMINED") as caught:
        client.execute(**zeros("@t", [1], request_id=numbered_id("w", lead=3600)))
    assert client.names() == []
    client.execute(
        **zeros("@t", [1], request_id=f"tensorops/w/{caught.value.error.server_time}/1/1")
    )
    assert client.names() == ["@t"]


def test_a_read_ignores_its_id(client):
    client.upload("@t", [4], request_id="a")
    assert client.execute(**take("@t", [0], request_id="a")).output == [4]


def test_a_repeat_is_answered_while_the_memory_is_in_use(start):
    client = start("--memory-limit", "32MiB", "--memory-wait", "0s").client()
    write = zeros("@t", [MIB], request_id="a")
    client.execute(**write)
    with client.session() as session:
        session.send([request(**store("@u", np.zeros(2 * MIB + MIB // 2)), streamed=True)])
        eventually(lambda: client.info().memory_used_bytes >= 28 * MIB)
        with refused("RESOURCE_EXHAUSTED", cause="MEMORY", outcome="NOT_APPLIED"):
            client.execute(**write | {"request_id": "b"})
        assert client.execute(**write).replayed


@pytest.mark.skipif(SANITIZED, reason="it takes minutes, and store_test fills the budget too")
def test_chosen_ids_that_fill_their_budget_stop_only_writes_with_more_of_them(start):
    client = start("--memory-limit", "16MiB").client()
    client.execute(**zeros("@large", [MIB], ephemeral=True))
    # An id is kept with the version of each tensor that its request wrote, so these fill up soon.
    steps = [zeros(f"@{i}", [0])["steps"][0] for i in range(500)]
    body = request(steps=steps, ephemeral=True).SerializeToString()
    with client.session() as session:

        def write(request_id):
            session.send([body + request(request_id=request_id).SerializeToString()])
            return session.receive()

        full = {"cause": "REQUEST_IDS_FULL", "outcome": "NOT_APPLIED"}
        with refused("RESOURCE_EXHAUSTED", reason="REASON_RETRY_LATER", **full):
            for number in range(5000):
                write(str(number))
        assert write("0").replayed
        assert not write(numbered_id("w")).replayed
    assert client.execute(**take("@large", range(MIB // 4))).output.size == MIB // 4
