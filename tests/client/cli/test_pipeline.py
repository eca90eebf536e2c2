import os
import subprocess

import pytest
from proxy import Proxy

from support.server import binary


@pytest.fixture
def proxy(own_server):
    with Proxy(own_server.address) as started:
        yield started


@pytest.mark.parametrize("case", ["AnswersInOrder", "ARepeatedRead", "ARepeatedWrite"])
def test_a_pipeline_through_dropped_connections(proxy, case):
    marks = [40_000, 20_000, 3_000]
    proxy.on_reply = lambda data: (
        data if not marks or proxy.received < marks[-1] else marks.pop() and None
    )
    environment = {**os.environ, "TENSOROPS_ADDRESS": proxy.address}
    command = [binary("pipeline-test"), f"--gtest_filter=*.{case}*"]
    subprocess.run(command, env=environment, check=True, timeout=120)
    assert marks == []


def test_the_cpp_clients_catalog_calls(own_server):
    environment = {**os.environ, "TENSOROPS_ADDRESS": own_server.address}
    command = [binary("pipeline-test"), "--gtest_filter=Catalog.*"]
    subprocess.run(command, env=environment, check=True, timeout=120)
