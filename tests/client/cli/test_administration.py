import os
import socket

import numpy as np

from support.server import Server

TENSORS = {
    "@../outside": np.arange(6, dtype="f4").reshape(2, 3),
    '@a "b"/ü': np.array(1 + 2j),
    "@manifest.json": np.zeros((0, 2), "i1"),
}


def without_versions(listing):
    return [{**entry, "version": None} for entry in listing]


def test_restore_brings_back_what_backup_saved(cli, own_server, tmp_path):
    cli.address = own_server.address
    for name, array in TENSORS.items():
        own_server.client().upload(name, array)
    cli("fill", "--dtype", "bf16", "--shape", 2, "--value", 1.5, "--result", "@h", "--ephemeral")
    listing = cli.json("ls")
    cli("backup", "saved")
    assert os.listdir(cli.folder) == ["saved"]
    assert "exists already" in cli.fails(4, "backup", "saved")
    assert "--overwrite" in cli.fails(4, "restore", "saved")
    cli("restore", "saved", "--overwrite")

    with Server(tmp_path / "second") as second:
        cli.address = second.address
        cli("restore", "saved")
        assert without_versions(cli.json("ls")) == without_versions(listing)
        assert cli.values("download", "h") == [1.5, 1.5]
        for name, array in TENSORS.items():
            assert np.array_equal(second.client().download(name), array)


def test_a_damaged_backup_restores_nothing(cli, name):
    for suffix in "ab":
        cli("upload", name + suffix, cli.save("x.npy", [1, 2]))
    cli("backup", "saved", "--prefix", name)
    cli("rm", name + "a", name + "b")
    os.truncate(cli.folder / "saved" / "1.npy", 130)
    assert "cut short" in cli.fails(2, "restore", "saved")
    os.unlink(cli.folder / "saved" / "manifest.json")
    assert "not a whole backup" in cli.fails(3, "restore", "saved")
    assert cli.json("ls", name) == []


def test_info_and_health(cli):
    assert int(cli.json("info")["limits"]["max_rank"]) > 0
    assert "max steps" in cli("info")
    assert cli("health") == "SERVING\n"


def test_a_server_that_is_not_there_is_named(cli):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        cli.address = f"127.0.0.1:{reserved.getsockname()[1]}"
        for command in ["health"], ["ls"], ["download", "x"], ["backup", "saved"]:
            assert f"cannot reach {cli.address}" in cli.fails(8, *command, "--connect-time", "0.1")
    assert os.listdir(cli.folder) == []


def test_mutual_tls_and_tokens(cli, secure, name):
    server, keys = secure
    cli.address = server.address
    trust = ["--tls-ca", f"{keys}/server.crt", "--connect-time", "0"]
    tls = [*trust, "--tls-cert", f"{keys}/client.crt", "--tls-key", f"{keys}/client.key"]
    upload = ["upload", name, cli.save("x.npy", [1])]
    cli.fails(8, *trust, "health")
    cli(*tls, "health")
    cli(*tls, "--tls-server-name", "tensors.test", "health")
    cli.fails(8, *tls, "--tls-server-name", "other.test", "health")
    assert "UNAUTHENTICATED" in cli.fails(7, *tls, *upload)
    assert "PERMISSION_DENIED" in cli.fails(7, *tls, *upload, "--token", "r" * 32)
    cli(*tls, *upload, environment={"TENSOROPS_TOKEN": "w" * 32})
    (cli.folder / "token").write_bytes(("r" * 32 + "\r\n").encode("utf-8-sig"))
    assert cli.values(*tls, "--token-file", "token", "download", name) == [1]


def test_a_token_goes_in_clear_text_only_to_loopback(cli, server):
    cli("ls", "--token", "secret")
    # This spelling reaches the same server, but is not one that the client takes for loopback.
    elsewhere = ["ls", "--token", "secret", "--address", f"ipv4:{server.address}"]
    no_proxy = {"no_grpc_proxy": "127.0.0.1", "grpc_proxy": ""}
    error = cli.fails(2, *elsewhere, environment=no_proxy)
    assert "clear text" in error and "secret" not in error
    cli(*elsewhere, "--allow-clear-text-token", environment=no_proxy)
