"""The real Dockerfile on a stand-in base, built and run by buildah."""

import json
import os
import shlex
import ssl
import subprocess

import pytest
from deployed import (
    BUILDAH,
    ROOT,
    base_image,
    check_main_job,
    container,
    gathered,
    inside,
    run,
    serving,
)

IMAGE = "localhost/tensorops"
TOKEN_FILE = "/var/lib/tensorops-token/token"


@pytest.fixture(scope="module")
def config():
    """Builds the image, and gives its configuration."""
    bases = [f"--build-arg={stage}_IMAGE={base_image()}" for stage in ("BUILD", "RUNTIME")]
    authorities = f"--secret=id=ca,src={ssl.get_default_verify_paths().cafile}"
    options = ["--isolation=chroot", "--pull-never", "--format=docker", f"--tag={IMAGE}"]
    run(*BUILDAH, "bud", *options, *bases, authorities, ROOT)
    return json.loads(run(*BUILDAH, "inspect", "--type", "image", IMAGE))["Docker"]["config"]


@pytest.fixture
def shell(config):
    with container(IMAGE) as name:
        yield inside(name)


def test_it_serves_with_a_token_of_its_own_and_keeps_both_over_a_restart(config, shell):
    with serving(*shell, *config["Entrypoint"]) as address:
        token = run(*shell, "cat", TOKEN_FILE)
        check_main_job(*shell, "tensorops", "--address", address, "--token-file", TOKEN_FILE)
        stranger = subprocess.run(
            [*shell, "tensorops", "--address", address, "ls"], capture_output=True, text=True
        )
        assert "UNAUTHENTICATED" in stranger.stderr
    with serving(*shell, *config["Entrypoint"]) as address:
        assert gathered(*shell, "tensorops", "--address", address, "--token", token) == [3, 0]


def test_its_health_check_follows_the_server(config, shell):
    with serving(*shell, *config["Entrypoint"]) as address:
        check = [*shell, "env", f"TENSOROPS_ADDRESS={address}", *config["Healthcheck"]["Test"][1:]]
        run(*check)
    assert subprocess.run(check).returncode != 0


def test_it_is_not_root_and_has_no_compiler(shell):
    assert run(*shell, "id", "-u") == "10001"
    assert run(*shell, "sh", "-c", "command -v g++ cmake || true") == ""


@pytest.mark.skipif("TENSOROPS_IMAGE_CHECK" not in os.environ, reason="no command is given")
def test_a_given_command_passes_against_it(config, shell, capsys):
    """The command finds a server that needs no token at $TENSOROPS_ADDRESS."""
    with serving(*shell, "env", "TENSOROPS_SERVER_TOKEN_FILE=", *config["Entrypoint"]) as address:
        command = shlex.split(os.environ["TENSOROPS_IMAGE_CHECK"])
        report = run(*command, env={**os.environ, "TENSOROPS_ADDRESS": address})
    with capsys.disabled():
        print(f"\n{report}")
