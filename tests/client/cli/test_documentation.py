import os
import re
import subprocess
from pathlib import Path

from support.server import binary

DOCS = Path(__file__).parents[3] / "docs"


def test_the_pages_commands_run(own_server, tmp_path):
    blocks = re.findall(r"^```sh\n(.*?)^```", (DOCS / "cli.md").read_text(), re.M | re.S)
    request = re.findall(r"^```json\n(.*?)^```", (DOCS / "protocol.md").read_text(), re.M | re.S)[0]
    (tmp_path / "request.json").write_text(request)
    script = "".join(blocks) + "tensorops run request.json"
    path = f"{Path(binary('tensorops')).parent}:{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "TENSOROPS_ADDRESS": own_server.address}
    text = subprocess.check_output(
        ["bash", "-ec", script], cwd=tmp_path, env=environment, text=True
    )
    assert "result: f32[2, 4]" in text.splitlines()[-3]


def test_the_cpp_example_runs(server):
    text = subprocess.check_output([binary("lookup-example"), server.address], text=True)
    assert text == "row 3 is now 12, 14\n"
