"""The commands of docs/deployment.md that need only the programs."""

import os
import subprocess

from support.pages import blocks_of, run_script, shell_environment

PAGE = "docs/deployment.md"


def test_tokens_tls_and_backup(tmp_path):
    """The server listens on loopback, and the client still checks the page's name."""
    keys, serve, connect = blocks_of(PAGE, "sh", "Tokens and TLS")
    run_script(keys, tmp_path)
    serve = "exec " + serve.replace("0.0.0.0:50051", "127.0.0.1:0 --metrics-listen off")
    environment = shell_environment(XDG_DATA_HOME=os.fspath(tmp_path))
    with subprocess.Popen(
        ["bash", "-ec", serve], cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            address = server.stdout.readline().split()[-1]
            script = connect.replace("tensors.example.com:50051", address)
            script += "tensorops fill --dtype i8 --shape 2 --value 7 --result @sevens\n"
            backup, restore = "".join(blocks_of(PAGE, "sh", "Backup and upgrades")).splitlines()
            script += f"{backup}\ntensorops rm sevens\n{restore}\ntensorops download sevens"
            text = run_script(script, tmp_path, TENSOROPS_TLS_SERVER_NAME="tensors.example.com")
        finally:
            server.terminate()
    assert text.endswith("[7, 7]\n")
