"""NumPy behind grpcio, with raw bytes for messages."""

import contextlib
from concurrent import futures

import grpc

from calls.numpy_service import METHODS, Client, Service
from calls.workloads import HOST, free_port, serving

OPTIONS = [("grpc.max_receive_message_length", -1)]


def serve(port):
    service = Service()

    def handler(method):
        return grpc.unary_unary_rpc_method_handler(lambda body, _: method(body).tobytes())

    handlers = {name: handler(getattr(service, name)) for name in METHODS}
    server = grpc.server(
        futures.ThreadPoolExecutor(2),
        [grpc.method_handlers_generic_handler("Table", handlers)],
        options=OPTIONS,
    )
    server.add_insecure_port(f"{HOST}:{port}")
    server.start()
    server.wait_for_termination()


@contextlib.contextmanager
def connect():
    port = free_port()
    with serving(__name__, port), grpc.insecure_channel(f"{HOST}:{port}", OPTIONS) as channel:
        methods = {name: channel.unary_unary(f"/Table/{name}") for name in METHODS}
        yield Client(lambda name, body: methods[name](body))
