"""The command at the top of docs/server.md, on a free port."""

import subprocess

from support.pages import blocks_of, shell_environment
from support.server import Client


def test_the_first_command_serves_and_exits_as_the_page_says(tmp_path):
    command = blocks_of("docs/server.md", "sh")[0].replace(":50051", ":0 --metrics-listen off")
    with subprocess.Popen(
        command.split(), cwd=tmp_path, env=shell_environment(), stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            client = Client(server.stdout.readline().removeprefix("listening on ").strip())
            assert client.info().limits.memory_bytes == 8 << 30
            client.close()
        finally:
            server.terminate()
    assert (server.returncode, (tmp_path / "data").is_dir()) == (0, True)
