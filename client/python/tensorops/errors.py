"""What a failed call raises. Each error is also the built-in one that NumPy or Python would use."""

from typing import Literal

Outcome = Literal["not_applied", "applied", "unknown"]


class Error(Exception):
    """A call failed. Test these attributes, and never the text of the message."""

    #: The name of the gRPC status.
    code = "UNKNOWN"
    #: Why it failed: a `Cause` of service.proto in lower case, such as "version_conflict".
    cause = "internal"
    #: What became of the write. A failed read is "not_applied".
    outcome: Outcome = "not_applied"
    #: Whether the cause may pass, so that the same call could succeed later.
    retry_later = False
    #: If the outcome is unknown: send the write again with this id, and it is applied once.
    request_id: str | None = None

    def __str__(self) -> str:
        # KeyError would put its message in quotes.
        return Exception.__str__(self)


class InvalidArgumentError(Error, ValueError):
    """The request breaks a constraint."""


class OutOfRangeError(Error, IndexError):
    """An index is outside its dimension."""


class NotFoundError(Error, KeyError):
    """There is no stored tensor, or no snapshot, of that name."""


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
}


def leave_unsettled(error: Error, request_id: str | None) -> None:
    """Corrects the error of a lookup that was to prepare a write with the caller's own id.

    That write may have been sent before, and a lookup that got no answer says nothing about it.
    """
    if request_id and not isinstance(error, NotFoundError):
        error.outcome, error.request_id = "unknown", request_id


def from_status(
    code: str,
    message: str | bytes,
    cause: str,
    outcome: Outcome = "not_applied",
    retry_later: bool = False,
    request_id: str | None = None,
) -> Error:
    text = message if isinstance(message, str) else message.decode(errors="replace")
    error = ForkError(text) if cause == "forked" else _BY_CODE.get(code, Error)(text)
    error.code, error.cause, error.outcome = code, cause, outcome
    error.retry_later, error.request_id = retry_later, request_id or None
    return error
