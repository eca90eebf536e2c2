"""Request ids in the numbered form of docs/protocol.md, and ways to make a server forget them."""

import time
import uuid

from support.grpc_client import Client

#: A server with these flags forgets an id within `outlast_ids`.
SHORT_LIFETIME = ("--request-id-lifetime", "300ms")


def outlast_ids() -> None:
    time.sleep(0.4)


def numbered_id(writer: str, number: int = 0, first_unanswered: int = 0, lead: float = 0) -> str:
    """`lead` is how many seconds the writer's clock is ahead."""
    return f"tensorops/{writer}/{int((time.time() + lead) * 1e6)}/{number}/{first_unanswered}"


def raise_horizon(client: Client) -> None:
    """Makes a server with SHORT_LIFETIME treat new ids as if this machine's clock were slow."""
    client.upload("@ahead", [0], request_id=numbered_id(uuid.uuid4().hex, lead=55))
    outlast_ids()
