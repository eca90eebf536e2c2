"""What a failed write on shards says, and what sending it again does."""

import numpy as np
import pytest
from clusters import MIB, Cluster

import tensorops
from support.grpc_client import session_messages
from support.request_ids import SHORT_LIFETIME, outlast_ids, raise_horizon
from support.server import Refused

ALL = np.arange(9)


def give_up_half_way(cluster, write):
    """Returns the error of a write that shard 1 was down for."""
    cluster.shards[1].kill()
    with pytest.raises(tensorops.UnavailableError) as caught:
        write()
    cluster.shards[1].start()
    assert (caught.value.cause, caught.value.outcome) == ("connection", "unknown")
    return caught.value


def test_a_refusal_has_its_cause_and_was_not_applied(client, name):
    table = client.create(name, ALL)
    calls = {
        "index_out_of_range": lambda: table.put([0, 9], 1),
        "name_taken": lambda: client.create(name, ALL),
        "no_such_tensor": lambda: client.delete(name + "missing"),
        "versions_on_shards": lambda: table.put([0], 1, if_versions={name: 1}),
    }
    for cause, call in calls.items():
        with pytest.raises(tensorops.Error) as caught:
            call()
        assert (caught.value.cause, caught.value.outcome) == (cause, "not_applied")
    assert np.array_equal(table, ALL)


@pytest.mark.parametrize("request_id", [None, "mine"])
@pytest.mark.parametrize("combiner", ["add", lambda old, new: (old[0] + new[0], old[1] + new[1])])
def test_a_retry_after_one_of_two_tensors_was_replaced_gives_each_the_write_once(
    own_cluster, request_id, combiner
):
    def write(tables, request_id):
        client.scatter(
            tables,
            ALL[:, None],
            [np.full(9, 1), np.full(9, 10)],
            inserted_window_dims=[0],
            scatter_dims_to_operand_dims=[0],
            combiner=combiner,
            request_id=request_id,
        )

    client, names = own_cluster.connect(retry_time=0), ["kept", "replaced"]
    tables = [client.create(name, ALL * 0) for name in names]
    for table in tables:
        table.take([0])
    error = give_up_half_way(own_cluster, lambda: write(tables, request_id))
    own_cluster.connect().create("replaced", ALL * 0 + 100, overwrite=True)
    for _ in range(2):
        client = own_cluster.connect()
        write(names, error.request_id)
        assert client["kept"][:].tolist() == [1] * 9
        assert client["replaced"][:].tolist() == [110] * 9


@pytest.mark.parametrize("route", ["direct", "gateway"])
def test_a_write_that_is_completed_too_late_is_doubled_nowhere(tmp_path, route):
    with Cluster(tmp_path, flags=SHORT_LIFETIME) as cluster:
        table = cluster.connect(retry_time=0).create("t", ALL * 0)
        table.take([0])
        error = give_up_half_way(cluster, lambda: table.put(ALL, 1, combiner="add"))
        outlast_ids()
        late = tensorops.connect(
            cluster.address if route == "direct" else cluster.gateway().address
        )
        with pytest.raises(tensorops.Error) as caught:
            late.put("t", ALL, 1, combiner="add", request_id=error.request_id)
        assert (caught.value.cause, caught.value.outcome) == ("request_id_expired", "unknown")
        assert late["t"][:].max() == 1


@pytest.mark.parametrize("route", ["direct", "gateway"])
def test_a_client_whose_clock_is_slow_still_writes(tmp_path, route):
    with Cluster(tmp_path, count=2, flags=SHORT_LIFETIME) as cluster:
        address = cluster.address if route == "direct" else cluster.gateway().address
        for shard in cluster.shards:
            raise_horizon(shard.client())
        tensorops.connect(address).create("t", ALL)
        tensorops.connect(address).put("t", ALL, 1, combiner="add")
        assert np.array_equal(cluster.connect()["t"], ALL + 1)
        tensorops.connect(address).delete("t")
        assert list(cluster.connect()) == []


def test_an_upload_that_a_gateway_ends_half_way_is_unknown(own_cluster):
    steps = [{"copy": {"operand": "x"}, "results": ["@t"]}]
    messages = list(session_messages({"x": np.zeros(3 * MIB)}, steps=steps))
    with own_cluster.gateway("--idle-timeout", "500ms").client().session() as session:
        session.send(messages[:-1])
        with pytest.raises(Refused) as caught:
            session.receive()
    assert (caught.value.cause, caught.value.outcome) == ("CAUSE_IDLE_STREAM", "OUTCOME_UNKNOWN")


def test_overwrite_chooses_the_kind_anew(client, name):
    client.create(name, ALL, ephemeral=True)
    client.copy(ALL, out=client[name])
    assert client[name].ephemeral
    assert not client.create(name, ALL, overwrite=True).ephemeral
