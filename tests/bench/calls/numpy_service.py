"""Both ends of a NumPy table behind a transport that carries bytes."""

import numpy as np

from calls.workloads import BAG, WIDTH, table

METHODS = ("take", "bag", "add")


class Service:
    def __init__(self):
        self._table = table()

    def take(self, body):
        return self._table.take(np.frombuffer(body, np.int64), 0)

    def bag(self, body):
        return self.take(body).reshape(-1, BAG, WIDTH).sum(1)

    def add(self, body):
        count = len(body) // (8 + 4 * WIDTH)
        ids = np.frombuffer(body, np.int64, count)
        updates = np.frombuffer(body, np.float32, offset=8 * count).reshape(count, WIDTH)
        if len(np.unique(ids)) == count:
            self._table[ids] += updates
        else:
            np.add.at(self._table, ids, updates)
        return updates[:0]


class Client:
    """`send(method, body)` returns the reply's values as a buffer."""

    def __init__(self, send):
        self._send = send

    def _rows(self, method, ids):
        return np.frombuffer(self._send(method, ids.tobytes()), np.float32).reshape(-1, WIDTH)

    def take(self, ids):
        return self._rows("take", ids)

    def bag(self, ids):
        return self._rows("bag", ids)

    def add(self, ids, updates):
        self._send("add", b"".join([ids.data, updates.data]))
