"""Which pings the server puts up with, seen through HTTP/2 frames written by hand."""

import socket
import struct
import time

SETTINGS, PING, GOAWAY = 4, 6, 7
ACK = 1

# gRPC drops a peer at its third ping that comes too soon after the one before.
PINGS = 5


def frame(kind, flags=0, payload=b""):
    return len(payload).to_bytes(3) + struct.pack(">BBI", kind, flags, 0) + payload


def reason_for_goodbye(server, interval):
    """Pings on a connection with no calls. None if every ping is answered."""
    host, _, port = server.address.rpartition(":")
    with socket.create_connection((host, int(port)), 30) as peer, peer.makefile("rb") as frames:
        peer.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(SETTINGS))
        for number in range(PINGS):
            time.sleep(interval if number else 0)
            peer.sendall(frame(PING, payload=bytes(8)))
            kind = flags = None
            while (kind, flags) != (PING, ACK):
                size, kind, flags, _ = struct.unpack(">3sBBI", frames.read(9))
                payload = frames.read(int.from_bytes(size))
                if kind == GOAWAY:
                    return payload[8:].decode()
                if (kind, flags) == (SETTINGS, 0):
                    peer.sendall(frame(SETTINGS, ACK))
    return None


def test_a_ping_every_second_is_welcome(server):
    assert reason_for_goodbye(server, 1.05) is None


def test_a_flood_of_pings_is_not(server):
    assert reason_for_goodbye(server, 0) == "too_many_pings"
