"""Programs that build the checkout through FetchContent, from a git URL."""

import pytest
from deployed import build_and_run_consumer

from support.checkout import snapshot
from support.server import Server


@pytest.mark.parametrize("library", ["core", "client"])
def test_a_program_builds_from_a_git_url(tmp_path, library):
    url = snapshot(tmp_path / "tensorops").as_uri()
    with Server(tmp_path / "data") as server:
        build_and_run_consumer(tmp_path, library, server.address, f"-DTENSOROPS_GIT_URL={url}")
