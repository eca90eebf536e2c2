import os
import re
import shutil
import socket
import subprocess

import numpy as np
import pytest

from support.server import Server, binary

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


def test_a_backup_of_a_prefix_that_matches_nothing_fails(cli):
    assert '"taem/"' in cli.fails(3, "backup", "saved", "--prefix", "taem/")
    assert os.listdir(cli.folder) == []


def test_upload_and_restore_make_an_ephemeral_name_durable(cli, own_server):
    cli.address = own_server.address
    cli("upload", "restored", cli.save("x.npy", [1]))
    cli("backup", "saved")
    for name in "restored", "uploaded":
        cli("copy", "--operand", [0], "--result", f"@{name}", "--overwrite", "--ephemeral")
    cli("restore", "saved", "--overwrite")
    cli("upload", "uploaded", "x.npy", "--overwrite")
    own_server.kill()
    own_server.start()
    assert [cli.values("download", name) for name in ("restored", "uploaded")] == [[1], [1]]


def disk_calls(cli, *arguments):
    """The command's syncs and renames in order, each with its path inside the working folder."""
    strace = ["strace", "-fy", "-o", cli.folder.parent / "trace", "-e", "trace=fsync,/^rename"]
    if not shutil.which("strace") or subprocess.call([*strace, "true"]):
        pytest.skip("strace does not work here")
    command = [*strace, binary("tensorops"), "--address", cli.address, *arguments]
    # LeakSanitizer cannot run under a tracer.
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
    subprocess.run(command, cwd=cli.folder, env=environment, check=True, timeout=120)
    trace = re.sub(r"\.tensorops-\w+", "temporary", (cli.folder.parent / "trace").read_text())
    calls = re.findall(r'(fsync|rename).*[<"]([^<>"]+)[>"]', trace)
    return [f"{call} {os.path.relpath(cli.folder / path, cli.folder)}" for call, path in calls]


def test_an_output_is_synced_before_its_rename_and_its_folder_after(cli, name):
    cli("upload", name, cli.save("x.npy", [1]))
    assert disk_calls(cli, "download", name, "y.npy") == [
        "fsync temporary",
        "rename y.npy",
        "fsync .",
    ]
    assert disk_calls(cli, "backup", "a/b", "--prefix", name)[-5:] == [
        "fsync a/b/temporary",
        "rename a/b/checksums.txt",
        "fsync a/b",
        "fsync a",
        "fsync .",
    ]


def flip(position):
    def change(content):
        content[position] ^= 1
        return content

    return change


DAMAGE = {
    "a value": ("1.npy", flip(-1), "1.npy is damaged"),
    "a dtype": ("1.npy", lambda content: content.replace(b"<i8", b"<f8"), "1.npy is damaged"),
    "a short tensor": ("1.npy", lambda content: content[:-1], "1.npy: it is cut short"),
    "a lost tensor": ("1.npy", None, "1.npy: No such file"),
    "a name": ("manifest.json", flip(25), "manifest.json is damaged"),
    "a short manifest": ("manifest.json", lambda content: content[:20], "manifest.json is damaged"),
    "a lost manifest": ("manifest.json", None, "manifest.json: No such file"),
    "a checksum": ("checksums.txt", flip(0), "its checksum in saved/checksums.txt"),
    "a short list": ("checksums.txt", lambda content: content[:40], "checksums.txt is damaged"),
    "a lost list": ("checksums.txt", None, "saved is not a whole backup"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_backup_is_refused_by_name_and_restores_nothing(cli, name, kind):
    file, change, message = DAMAGE[kind]
    for suffix in "ab":
        cli("upload", name + suffix, cli.save("x.npy", [1, 2]), "--ephemeral")
    cli("backup", "saved", "--prefix", name)
    cli("rm", name + "a", name + "b")
    path = cli.folder / "saved" / file
    if change:
        path.write_bytes(change(bytearray(path.read_bytes())))
    else:
        path.unlink()
    assert message in cli.fails(2 if change else 3, "restore", "saved")
    assert cli.json("ls", name) == []


def test_xxhsum_accepts_a_backup_whose_download_started_over(cli, name, proxy):
    cli("fill", "--dtype", "f32", "--shape", 1 << 21, "--uniform", "0,1", "--result", f"@{name}")
    proxy.cut_once(lambda _: proxy.received > 4 << 20)
    cli("--address", proxy.address, "backup", "saved", "--prefix", name)
    assert proxy.cuts == 1
    text = subprocess.check_output(["xxhsum", "-c", "checksums.txt"], cwd=cli.folder / "saved")
    assert text == b"0.npy: OK\nmanifest.json: OK\n"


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
    cli(*tls, *upload, environment={"TENSOROPS_TOKEN": "w" * 32 + "\n"})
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


def test_a_token_flag_of_either_kind_overrides_both_variables(cli, tmp_path):
    right, wrong = "r" * 32, "w" * 32
    (cli.folder / "right").write_text(right)
    (cli.folder / "wrong").write_text(wrong)
    misled = {"TENSOROPS_TOKEN": wrong, "TENSOROPS_TOKEN_FILE": "wrong"}
    with Server(tmp_path / "data", f"--token-file={cli.folder / 'right'}") as server:
        cli.address = server.address
        cli("ls", "--token", right, environment=misled)
        cli("ls", "--token-file", "right", environment=misled)
        cli("ls", environment=misled | {"TENSOROPS_TOKEN_FILE": "right"})
        cli.fails(7, "ls", "--token", "", environment={"TENSOROPS_TOKEN_FILE": "right"})
        assert "excludes" in cli.fails(2, "ls", "--token", right, "--token-file", "right")
