import os

import pytest
from hypothesis import HealthCheck, settings

import tensorops

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=400,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("long", settings.get_profile("quick"), max_examples=10000)
settings.load_profile(os.environ.get("TENSOROPS_EXAMPLES", "quick"))


@pytest.fixture(scope="session")
def client(server):
    with tensorops.connect(server.address) as connected:
        yield connected
