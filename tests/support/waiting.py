"""Waits for what another process does."""

import time
from collections.abc import Callable


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def await_reconnection(call: Callable[[], object]) -> None:
    """gRPC may give a cut connection one more call, which a client without retries then loses."""

    def is_answered() -> bool:
        try:
            call()
        except ConnectionError:
            return False
        return True

    eventually(is_answered)
