"""Concurrent writers through crashes and dropped connections."""

import contextlib
import itertools
import random
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from helpers import MIB, SOAK, add, add_step, figure, zeros

from support.server import Client, Refused

SLOTS = 64


def counted_write(writer, number):
    """Adds 1 to a slot of the writer's own, and to the rows that all writers share."""
    inputs = {"slot": [writer * SLOTS + number % SLOTS], "shared": [0, 3, 5], "updates": 1}
    steps = [add_step("@slots", "slot"), add_step("@shared", "shared")]
    # Writers name the tensors in both orders, as a deadlock would need.
    steps = steps[::-1] if writer % 2 else steps
    return {"inputs": inputs, "steps": steps, "request_id": f"{writer}/{number}"}


def create_counters(client, writers):
    client.execute(**zeros("@slots", [writers * SLOTS]))
    client.execute(**zeros("@shared", [8, 256]))


def read_counts(client):
    """How many writes of each writer are there, having checked that each is there whole."""
    outputs = client.execute(outputs=["@slots", "@shared"]).outputs
    slots = outputs["@slots"].reshape(-1, SLOTS)
    counts = slots.sum(axis=1)
    assert (slots == (counts[:, None] + SLOTS - 1 - np.arange(SLOTS)) // SLOTS).all()
    assert (outputs["@shared"][[0, 3, 5]] == counts.sum()).all()
    return counts


def bulk_write(number):
    """Reaches the disk as a new file, a spill or patches, in turn."""
    rows = [3072, 1100, 40][number % 3]
    return add("@bulk", range(rows), 1, request_id=f"bulk/{number}")


def bulk_after(count):
    return sum(
        np.arange(3072) < rows
        for rows in itertools.islice(itertools.cycle([3072, 1100, 40]), count)
    )


def write_until_killed(client, write, first):
    """Returns the number of the first write that was not acknowledged."""
    with client.session() as session:
        for number in itertools.count(first):
            try:
                session.execute(**write(number))
            except Refused as refusal:
                assert refusal.code == "UNAVAILABLE", refusal
                return number


def test_every_acknowledged_write_survives_kill_9_exactly_once(start):
    server = start("--checkpoint-size", "64KiB")
    rng, rounds = random.Random(6), 200 if SOAK else 10
    writes = [lambda number, writer=writer: counted_write(writer, number) for writer in range(6)]
    create_counters(server.client(), len(writes))
    server.client().execute(**zeros("@bulk", [3072, MIB // 1024]))
    writes.append(bulk_write)
    done, in_doubt, early_kills = [0] * len(writes), 0, 0
    for _ in range(rounds):
        with (
            contextlib.closing(Client(server.address)) as client,
            ThreadPoolExecutor(len(writes)) as pool,
        ):
            futures = [
                pool.submit(write_until_killed, client, *pair)
                for pair in zip(writes, done, strict=True)
            ]
            time.sleep(rng.uniform(0.02, 0.25))
            server.kill()
        acknowledged = [future.result() for future in futures]
        while rng.random() < 0.4:
            server.launch()
            time.sleep(rng.uniform(0.01, 0.07))
            server.kill()
            early_kills += 1

        with contextlib.closing(Client(server.start().address)) as client:
            counts = list(read_counts(client))
            bulk = client.download("@bulk")
            landed = (bulk == (bulk_after(acknowledged[-1] + 1))[:, None]).all()
            assert landed or (bulk == np.reshape(bulk_after(acknowledged[-1]), (-1, 1))).all()
            counts.append(acknowledged[-1] + landed)
            with client.session() as session:
                for write, number, count in zip(writes, acknowledged, counts, strict=True):
                    assert count in (number, number + 1)
                    assert session.execute(**write(number)).replayed == (count > number)
                    assert session.execute(**write(max(number - 1, 0))).replayed
                    in_doubt += count > number
            done = [number + 1 for number in acknowledged]
            assert list(read_counts(client)) == done[:-1]
    assert sum(done) > rounds * len(writes)
    figure(
        f"{rounds} kills under load and {early_kills} during start-up; {sum(done)} writes, "
        f"{in_doubt} of them applied but not acknowledged; none lost or doubled"
    )


class FlakyProxy:
    """Forwards to a server on loopback, and cuts each connection after a random number of reads."""

    def __init__(self, server_address):
        self.cuts = 0
        self._server = ("127.0.0.1", int(server_address.rpartition(":")[2]))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        rng = random.Random(7)
        with contextlib.suppress(OSError):
            while True:
                ends = [self._listener.accept()[0], socket.create_connection(self._server)]
                for source, target in (ends, ends[::-1]):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    arguments = (source, target, rng.randint(3, 30))
                    threading.Thread(target=self._forward, args=arguments, daemon=True).start()

    def _forward(self, source, target, reads):
        with source, contextlib.suppress(OSError):
            while data := source.recv(65536):
                if (reads := reads - 1) == 0:
                    self.cuts += 1
                    break
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)


def write_with_retries(client, writer, count):
    """Returns how many repeats found their write applied."""
    replays = 0
    for number in range(count):
        for _ in range(2000):
            try:
                replays += client.execute(**counted_write(writer, number)).replayed
                break
            except Refused as refusal:
                assert refusal.code == "UNAVAILABLE", refusal
                time.sleep(0.01)
    return replays


def test_totals_are_exact_through_dropped_connections(server):
    writers, count, reads = 32, 500 if SOAK else 25, 0
    reader = server.client()
    create_counters(reader, writers)
    with contextlib.ExitStack() as stack:
        proxy = stack.enter_context(contextlib.closing(FlakyProxy(server.address)))
        clients = [
            stack.enter_context(contextlib.closing(Client(proxy.address))) for _ in range(writers)
        ]
        pool = stack.enter_context(ThreadPoolExecutor(writers))
        futures = [pool.submit(write_with_retries, c, w, count) for w, c in enumerate(clients)]
        while not all(future.done() for future in futures):
            read_counts(reader)
            reads += 1
    replays = sum(future.result() for future in futures)
    assert list(read_counts(reader)) == [count] * writers
    assert replays > 0
    figure(
        f"{writers * count} writes through {proxy.cuts} dropped connections, {replays} of them "
        f"replayed; exact totals, and {reads} whole reads"
    )


def test_repeats_that_race_their_original_wait_for_it(server):
    clients = [server.client() for _ in range(8)]
    clients[0].execute(**zeros("@t", [MIB]))
    with ThreadPoolExecutor(len(clients)) as pool:
        for number in range(5):
            write = add("@t", range(0, MIB, 64), 1, request_id=str(number))
            replies = [f.result() for f in [pool.submit(c.execute, **write) for c in clients]]
            assert sorted(reply.replayed for reply in replies) == [False] + [True] * 7
            assert len({reply.versions["@t"] for reply in replies}) == 1
    assert clients[0].download("@t")[0] == 5
