"""A variable on a TensorFlow server, through prepared callables."""

import contextlib
import types

import tensorflow.compat.v1 as tf

from calls.workloads import HOST, ROWS, WIDTH, free_port, serving


def serve(port):
    tf.distribute.Server({"ps": [f"{HOST}:{port}"]}, "ps", 0).join()


@contextlib.contextmanager
def connect():
    tf.disable_eager_execution()
    values = tf.cast(tf.range(ROWS)[:, None] % 1021 + tf.range(WIDTH), tf.float32)
    table = tf.Variable(values, use_resource=True)
    ids, updates = tf.placeholder(tf.int64), tf.placeholder(tf.float32)
    rows = table.sparse_read(ids)
    added = tf.raw_ops.ResourceScatterAdd(resource=table.handle, indices=ids, updates=updates)
    sums = tf.reduce_sum(rows, 1)
    port = free_port()
    with serving(__name__, port), tf.Session(f"grpc://{HOST}:{port}") as session:
        session.run(table.initializer)
        yield types.SimpleNamespace(
            take=session.make_callable(rows, [ids]),
            bag=session.make_callable(sums, [ids]),
            add=session.make_callable(added, [ids, updates]),
        )
