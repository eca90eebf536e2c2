import subprocess

from support.pages import blocks_of, run_script
from support.server import binary


def test_the_pages_commands_run(own_server, tmp_path):
    (tmp_path / "request.json").write_text(blocks_of("docs/protocol.md", "json")[0])
    script = "".join(blocks_of("docs/cli.md", "sh")) + "tensorops run request.json"
    text = run_script(script, tmp_path, TENSOROPS_ADDRESS=own_server.address)
    assert "result: f32[2, 4]" in text.splitlines()[-3]


def test_the_cpp_example_runs(server):
    text = subprocess.check_output([binary("lookup-example"), server.address], text=True)
    assert text == "row 3 is now 12, 14\n"
