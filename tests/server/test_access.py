"""Addresses, tokens and TLS."""

import subprocess

import grpc
import numpy as np
import pytest
from helpers import refused, store

from support.server import StartFailed

ROW = np.arange(3)


def test_a_unix_socket_serves_and_is_not_taken_from_a_running_server(start, tmp_path_factory):
    folder = tmp_path_factory.mktemp("u")
    server = start(listen=f"unix:{folder}/s")
    assert server.address == f"unix:{folder}/s"
    with pytest.raises(StartFailed, match="already in use"):
        start(listen=server.address, data_dir=folder / "second")
    server.client().upload("@t", ROW)
    server.kill()
    assert server.start().client().names() == ["@t"]


def test_a_port_in_use_is_an_error(start, server, tmp_path):
    with pytest.raises(StartFailed, match=f"cannot listen on {server.address}"):
        start(listen=server.address, data_dir=tmp_path / "second")


def test_listening_beyond_loopback_needs_a_choice(start, tmp_path):
    with pytest.raises(StartFailed, match=r"--token-file.*--allow-anonymous"):
        start(listen="0.0.0.0:0")
    # A file in place of the data folder stops each start just after this check, unserved.
    (tmp_path / "data").write_text("secret")
    for flags in (["--allow-anonymous"], ["--token-file", str(tmp_path / "data")]):
        with pytest.raises(StartFailed, match="cannot create"):
            start(*flags, listen="0.0.0.0:0")


def test_tokens_give_roles_and_are_never_logged(start, tmp_path):
    tokens = "\ufeff# Trainers\r\nread-write s3cret-w\r\n\r\n"
    tokens += " read-only\ts3cret-r # Dashboards\r\ns3cret-b"
    (tmp_path / "tokens").write_text(tokens, encoding="utf-8")
    server = start("--token-file", str(tmp_path / "tokens"))
    server.client(token="s3cret-w").upload("@t", ROW)
    server.client(token="s3cret-b").upload("@t", ROW)

    reader = server.client(token="s3cret-r")
    with reader.session() as session:
        with refused("PERMISSION_DENIED", "read-only"):
            session.execute(**store("@u", ROW))
        np.testing.assert_array_equal(session.execute(outputs=["@t"]).output, ROW)
    with refused("PERMISSION_DENIED"):
        reader.delete("@t")
    assert reader.names() == ["@t"]

    for token in (None, "", "s3cret", "s3cret-ww", "read-write", "s3cret" * 200):
        stranger = server.client(token=token)
        for call in (stranger.names, stranger.info, lambda c=stranger: c.download("@t")):
            with refused("UNAUTHENTICATED"):
                call()
        assert stranger.health() == "SERVING"
    assert "UNAUTHENTICATED" in server.log()
    assert "s3cret" not in server.log()


@pytest.mark.parametrize(
    ("text", "match"),
    [
        ("", "is empty"),
        ("# none\n", "has no tokens"),
        ("a\nreadonly s3cret\n", "line 2 must be"),
        ("read-only\n", "line 1 must be"),
        ("read-only s3cret\nread-write s3cret\n", "line 2 is also on an earlier line"),
        ("s3cret\u00e9", "printable ASCII"),
    ],
)
def test_a_bad_token_file_is_refused_without_quoting_it(start, tmp_path, text, match):
    (tmp_path / "tokens").write_text(text, encoding="utf-8")
    with pytest.raises(StartFailed, match=match) as failure:
        start("--token-file", str(tmp_path / "tokens"))
    assert "s3cret" not in str(failure.value)


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    """A folder with a self-signed certificate and a key for each party."""
    folder = tmp_path_factory.mktemp("pem")
    for name in ("server", "friend", "stranger"):
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "
            f"-subj /CN={name} -addext subjectAltName=IP:127.0.0.1 "
            f"-keyout {name}.key -out {name}.crt"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


def credentials(pem, name=None):
    own = [(pem / f"{name}.{kind}").read_bytes() for kind in ("key", "crt")] if name else []
    return grpc.ssl_channel_credentials((pem / "server.crt").read_bytes(), *own)


def test_tls_refuses_clear_text(start, pem):
    server = start("--tls-cert", f"{pem}/server.crt", "--tls-key", f"{pem}/server.key")
    assert server.client(credentials=credentials(pem)).names() == []
    with refused("UNAVAILABLE"):
        server.client().names()


def test_mutual_tls_lets_in_only_signed_clients(start, pem):
    flags = ["--tls-cert", f"{pem}/server.crt", "--tls-key", f"{pem}/server.key"]
    server = start(*flags, "--tls-client-ca", f"{pem}/friend.crt")
    assert server.client(credentials=credentials(pem, "friend")).names() == []
    for name in (None, "stranger"):
        with refused("UNAVAILABLE"):
            server.client(credentials=credentials(pem, name)).names()


def test_bad_tls_files_are_named(start, pem):
    with pytest.raises(StartFailed, match="--tls-key"):
        start("--tls-cert", f"{pem}/server.crt")
    with pytest.raises(StartFailed, match=r"--tls-key.*absent"):
        start("--tls-cert", f"{pem}/server.crt", "--tls-key", f"{pem}/absent")
    with pytest.raises(StartFailed, match="is the key the certificate's"):
        start("--tls-cert", f"{pem}/server.crt", "--tls-key", f"{pem}/friend.key")
