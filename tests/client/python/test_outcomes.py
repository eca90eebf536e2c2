"""What an error says about its cause, and about whether the write was applied."""

import contextlib
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from proxy import Proxy

import tensorops
from support.grpc_client import request
from support.request_ids import SHORT_LIFETIME, outlast_ids, raise_horizon
from support.server import Refused, Server
from support.waiting import eventually


def failure_of(call, *arguments, **options):
    with pytest.raises(tensorops.Error) as caught:
        call(*arguments, **options)
    return caught.value


@contextlib.contextmanager
def lost_reply(proxy, was_applied, write):
    """Loses the reply to `write`, and holds its resend back until the block ends."""
    proxy.accepting.clear()
    proxy.cut_once(lambda _: was_applied())
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(write)
        try:
            eventually(lambda: proxy.cuts == 1 or result.done())
            yield result
        finally:
            proxy.accepting.set()


@pytest.mark.parametrize(
    ("cause", "call"),
    [
        ("invalid_request", lambda client, t: t.put([0], [[1, 2]])),
        ("index_out_of_range", lambda client, t: t.put([9], 1, request_id=t.name)),
        ("index_out_of_range", lambda client, t: t.take([9])),
        ("index_out_of_range", lambda client, t: tensorops.local.take([1], [9])),
        ("no_such_tensor", lambda client, t: client.delete("missing")),
        ("no_such_tensor", lambda client, t: client.put("missing", 0, 1, request_id="x")),
        ("name_taken", lambda client, t: client.create(t.name, [1, 2])),
        ("name_taken", lambda client, t: client.copy([1, 2], out=t.name)),
        ("version_conflict", lambda client, t: t.write(0, 1, if_version=t.version + 1)),
        ("limit", lambda client, t: client.fill(dtype="i8", shape=[1] * 65, out=t)),
        ("memory", lambda client, t: client.create(t.name, shape=2**50, overwrite=True)),
    ],
)
def test_a_refusal_has_its_cause_and_was_not_applied(client, name, cause, call):
    tensor = client.create(name, [0, 0])
    error = pickle.loads(pickle.dumps(failure_of(call, client, tensor)))
    assert (error.cause, error.outcome, error.request_id) == (cause, "not_applied", None)
    assert tensor[:].tolist() == [0, 0]


def test_an_unknown_write_is_settled_by_the_id_in_its_error(client, proxy, name):
    tensor = tensorops.connect(proxy.address, retry_time=0).create(name, [0])
    proxy.cut_once(lambda data: name.encode() in data)
    error = failure_of(tensor.put, [0], 1, combiner="add")
    assert (error.cause, error.outcome) == ("connection", "unknown")
    client.put(name, [0], 1, combiner="add", request_id=error.request_id)
    assert client[name][0] == 1


def test_a_write_that_reached_no_server_is_unknown_only_with_the_callers_id(own_server):
    client = tensorops.connect(own_server.address, retry_time=0)
    tensor = client.create("t", [0])
    own_server.kill()
    assert failure_of(tensor.take, [0]).outcome == "not_applied"
    assert failure_of(tensor.put, [0], 1).outcome == "not_applied"
    for target in tensor, "t":  # A name has to be looked up first.
        error = failure_of(client.put, target, [0], 1, request_id="mine")
        assert (error.outcome, error.request_id) == ("unknown", "mine")


def test_a_repeat_whose_outputs_are_lost_was_applied(client, name):
    tensor = client.create(name, [0])

    def add_and_read():
        with client.batch(request_id=name) as batch:
            batch.put(tensor, [0], 1, combiner="add")
            batch.take(tensor, [0])

    add_and_read()
    error = failure_of(add_and_read)
    assert (error.cause, error.outcome, tensor[0]) == ("outputs_lost", "applied", 1)


def test_a_resend_that_a_full_server_refuses_leaves_the_write_unknown(tmp_path):
    flags = "--max-streams", "1"
    with (
        Server(tmp_path / "data", *flags, metrics="127.0.0.1:0") as server,
        Proxy(server.address) as proxy,
        contextlib.ExitStack() as occupied,
    ):
        tensor = tensorops.connect(proxy.address).create("t", [0])
        tensor.take([0])
        resting = server.metrics()["tensorops_memory_used_bytes"]

        def was_applied():
            return any('"put"' in series for series in server.metrics())

        with lost_reply(proxy, was_applied, lambda: tensor.put([0], 1, combiner="add")) as write:
            eventually(lambda: server.metrics()["tensorops_open_calls"] == 0)
            upload = request({"x": np.zeros(1 << 20)}, streamed=True, outputs=["x"])
            occupied.enter_context(server.client().session()).send([upload])
            eventually(lambda: server.metrics()["tensorops_memory_used_bytes"] > resting + 1e6)
        error = write.exception()
        assert isinstance(error, tensorops.UnavailableError)
        assert (error.cause, error.outcome) == ("too_many_calls", "unknown")
        with pytest.raises(Refused, match="open calls"):
            server.client().info()
        occupied.close()
        tensor.put([0], 1, combiner="add", request_id=error.request_id)
        assert tensor[0] == 1


@pytest.mark.parametrize("request_id", [None, "mine"])
@pytest.mark.parametrize("operation", ["put", "delete"])
def test_a_resend_after_the_ids_lifetime_is_not_applied_again(tmp_path, request_id, operation):
    with Server(tmp_path / "data", *SHORT_LIFETIME) as server, Proxy(server.address) as proxy:
        direct, client = tensorops.connect(server.address), tensorops.connect(proxy.address)
        tensor = client.create("t", [0])

        def write():
            if operation == "delete":
                return client.delete("t", request_id=request_id)
            return tensor.put([0], 1, combiner="add", request_id=request_id)

        with lost_reply(proxy, lambda: "t" not in direct or direct["t"][0], write) as result:
            direct.create("t", [1], overwrite=True)
            outlast_ids()
        error = result.exception()
        assert (error.cause, error.outcome) == ("request_id_expired", "unknown")
        assert direct["t"][0] == 1


def test_a_client_whose_clock_is_slow_still_writes(tmp_path):
    with Server(tmp_path / "data", *SHORT_LIFETIME) as server:
        raise_horizon(server.client())
        tensorops.connect(server.address).put("ahead", [0], 5, combiner="add")
        assert server.client().download("@ahead") == [5]
        tensorops.connect(server.address).delete("ahead")
        assert server.client().names() == []


def test_the_clients_own_ids_take_no_more_memory_as_writes_go_on(tmp_path):
    with Server(tmp_path / "data", metrics="127.0.0.1:0") as server:
        tensor = tensorops.connect(server.address).create("t", [0], ephemeral=True)
        sizes = []
        for _ in range(2):
            for _ in range(1000):
                tensor.put([0], 1, combiner="add")
            sizes.append(server.metrics()["tensorops_request_id_bytes"])
        assert 0 < sizes[1] == sizes[0]
        assert tensor[0] == 2000
