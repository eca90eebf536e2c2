"""Makes a client from keywords and environment variables."""

import os
from collections.abc import Sequence

from . import _native
from ._client import Client

Path = str | os.PathLike[str]


def _address_from(address: str | Sequence[str] | None) -> str:
    if address is None or isinstance(address, str):
        return address or os.environ.get("TENSOROPS_ADDRESS") or _native.DEFAULT_ADDRESS
    if isinstance(address, Sequence) and all(isinstance(entry, str) for entry in address):
        if not address:
            raise ValueError("the list of shards is empty")
        return ",".join(address) + ("," if len(address) == 1 else "")
    raise TypeError(
        f"the address must be a string such as '127.0.0.1:50051' or a list of them, not {address!r}"
    )


def _token_from(token: str | None, token_file: Path | None) -> str:
    if token is not None and token_file is not None:
        raise TypeError("give either token or token_file")
    return _native.choose_token(token, os.fspath(token_file or ""))


def _text_from(given: Path | None, variable: str) -> str:
    return os.environ.get(variable, "") if given is None else os.fspath(given)


def _switch_from(given: bool | None, variable: str) -> bool:
    """Takes the command line's spellings."""
    if given is not None:
        return bool(given)
    text = os.environ.get(variable, "").lower()
    if text in ("true", "t", "yes", "y", "on", "enable"):
        return True
    if text in ("false", "f", "no", "n", "off", "disable", ""):
        return False
    try:
        return int(text) > 0
    except ValueError:
        raise ValueError(f"${variable} is {text!r}, but must be true or false") from None


def connect(
    address: str | Sequence[str] | None = None,
    *,
    token: str | None = None,
    token_file: Path | None = None,
    allow_clear_text_token: bool | None = None,
    tls: bool | None = None,
    tls_ca: Path | None = None,
    tls_cert: Path | None = None,
    tls_key: Path | None = None,
    tls_server_name: str | None = None,
    timeout: float | None = None,
    connect_time: float = 1,
    retry_time: float = 30,
) -> Client:
    """Makes a client, which connects at its first call.

    address: HOST:PORT or unix:PATH; by default $TENSOROPS_ADDRESS, or 127.0.0.1:50051.
        A list, or a string with commas, names shards: every tensor is split over them by rows.
    token, token_file: by default $TENSOROPS_TOKEN_FILE, or else $TENSOROPS_TOKEN. Without TLS a
        token goes only to this machine, unless allowed.
    tls_ca, tls_cert, tls_key: PEM files. Any of the `tls_` settings turns TLS on. They, `tls` and
        `allow_clear_text_token` default to variables such as $TENSOROPS_TLS_CA.
    timeout: the seconds that a call may take, unless it is given a `timeout` of its own.
    connect_time: how long a call waits for a server that this client has never reached.
    retry_time: how long a call is retried after it loses the server. A write is applied once.
    """
    settings = {
        "address": _address_from(address),
        "token": _token_from(token, token_file),
        "allow_clear_text_token": _switch_from(
            allow_clear_text_token, "TENSOROPS_ALLOW_CLEAR_TEXT_TOKEN"
        ),
        "tls": _switch_from(tls, "TENSOROPS_TLS"),
        "tls_ca": _text_from(tls_ca, "TENSOROPS_TLS_CA"),
        "tls_cert": _text_from(tls_cert, "TENSOROPS_TLS_CERT"),
        "tls_key": _text_from(tls_key, "TENSOROPS_TLS_KEY"),
        "tls_server_name": _text_from(tls_server_name, "TENSOROPS_TLS_SERVER_NAME"),
        "connect_time": float(connect_time),
        "retry_time": float(retry_time),
    }
    return Client(settings, timeout)
