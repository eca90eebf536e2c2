import uuid

import pytest
from clusters import Cluster

import tensorops
from support.server import Server, forget_client_settings

forget_client_settings()


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as started:
        yield started


@pytest.fixture(scope="session")
def gateway(cluster):
    return cluster.gateway()


@pytest.fixture(params=["direct", "gateway"])
def client(request, cluster, gateway):
    return cluster.connect() if request.param == "direct" else tensorops.connect(gateway.address)


@pytest.fixture(scope="session")
def single(tmp_path_factory):
    """A client of one ordinary server, whose answers the shards must match."""
    with Server(tmp_path_factory.mktemp("single") / "data") as started:
        yield tensorops.connect(started.address)


@pytest.fixture
def own_cluster(tmp_path):
    with Cluster(tmp_path) as started:
        yield started


@pytest.fixture
def name():
    return uuid.uuid4().hex
