"""What ./dev installs for itself."""

import os
import subprocess

from deployed import base_image, container, inside, run

from support.checkout import snapshot


def test_its_commands_work_in_a_bare_debian(tmp_path):
    # A cached object is used only if its headers are there, so it hides no missing package.
    volumes = {
        snapshot(tmp_path / "source"): "/source",
        run("ccache", "--get-config", "cache_dir"): "/cache/ccache",
    }
    with container(base_image()) as name:
        options = [f"--volume={outside}:{path}" for outside, path in volumes.items()]
        shell = inside(name, *options, "--workingdir=/source", "--env=XDG_CACHE_HOME=/cache")
        assert run(*shell, "sh", "-c", "command -v cc make python3 || true") == ""
        for command in "demo", "test", "deb", "deploy-test install":
            run(*shell, "./dev", *command.split())


def test_an_environment_that_cannot_be_solved_is_reported_with_the_cause(tmp_path):
    source = snapshot(tmp_path / "source")
    (source / "deploy/environment.yml").write_text("dependencies: [zlib=1.3, zlib=1.2]\n")
    environment = {**os.environ, "XDG_CACHE_HOME": tmp_path / "cache"}
    command = [source / "dev", "--conda", "build"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 1
    assert "deploy/environment.yml" in result.stderr and "zlib" in result.stderr
