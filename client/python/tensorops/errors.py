"""What a failed call raises. Each error is also the built-in one that NumPy or Python would use."""


class Error(Exception):
    """`code` names the gRPC status, and `retry_later` says that the cause may pass."""

    code = "UNKNOWN"
    retry_later = False

    def __str__(self) -> str:
        # KeyError would put its message in quotes.
        return Exception.__str__(self)


class InvalidArgumentError(Error, ValueError):
    """The request breaks a constraint."""


class OutOfRangeError(Error, IndexError):
    """An index is outside its dimension."""


class NotFoundError(Error, KeyError):
    """There is no stored tensor of that name."""


class AlreadyExistsError(Error):
    """The name is taken, and `overwrite` was not given."""


class ConflictError(Error):
    """A tensor is no longer at the version that the write depends on."""


class ResourceExhaustedError(Error):
    """The request is past a limit, or the server is overloaded."""


class AccessError(Error, PermissionError):
    """The token is missing, wrong or read-only."""


class DeadlineError(Error, TimeoutError):
    """No answer came in time. A write may still have been applied."""


class UnavailableError(Error, ConnectionError):
    """The server cannot be reached. A write may still have been applied."""


class ForkError(Error, RuntimeError):
    """This process was forked after its parent used gRPC."""


_BY_CODE: dict[str, type[Error]] = {
    "INVALID_ARGUMENT": InvalidArgumentError,
    "OUT_OF_RANGE": OutOfRangeError,
    "NOT_FOUND": NotFoundError,
    "ALREADY_EXISTS": AlreadyExistsError,
    "FAILED_PRECONDITION": ConflictError,
    "RESOURCE_EXHAUSTED": ResourceExhaustedError,
    "UNAUTHENTICATED": AccessError,
    "PERMISSION_DENIED": AccessError,
    "DEADLINE_EXCEEDED": DeadlineError,
    "UNAVAILABLE": UnavailableError,
    "FORKED": ForkError,
}


def caused_by_versions(error: Error) -> bool:
    """Whether `if_versions` was the cause, which the protocol marks by the message's first word."""
    return str(error).startswith("if_versions")


def from_status(code: str, message: str | bytes, retry_later: bool = False) -> Error:
    text = message if isinstance(message, str) else message.decode(errors="replace")
    error = _BY_CODE.get(code, Error)(text)
    error.code = code
    error.retry_later = retry_later or code == "UNAVAILABLE"
    return error
