"""The rule for `out=`: a name that is taken is replaced only if the caller says so."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ._schema import Fields
from ._steps import stored_name
from .errors import ConflictError, from_status


@contextlib.contextmanager
def requiring_free_names(
    message: Fields, outs: Sequence[Any], exists: Callable[[str], bool]
) -> Iterator[None]:
    """Makes `message`, which is sent in the block, fail if a string in `outs` names a tensor.

    The server checks that as part of the request, and after its `request_id`. So only one of two
    racing callers gets a name, and a resend does not trip over its own result.
    """
    given = message.get("if_versions") or {}
    names = {stored_name(out) for out in outs if isinstance(out, str)} - given.keys()
    if message.get("overwrite") or not names:
        yield
        return
    message["if_versions"] = given | dict.fromkeys(names, 0)
    try:
        yield
    except ConflictError as error:
        if error.cause != "version_conflict":
            raise
        # With several conditions, the error's type does not tell which one failed.
        taken = set(filter(exists, names)) if len(message["if_versions"]) > 1 else names
        if given and not taken:
            raise
        raise from_status(
            "ALREADY_EXISTS",
            f"{min(taken or names)} exists already: open it, or give overwrite=True",
            "name_taken",
            error.outcome,
        ) from None
