"""NumPy behind Arrow Flight, which sends arrays without copying them."""

import contextlib

import pyarrow
from pyarrow import flight

from calls.numpy_service import METHODS, Client, Service
from calls.workloads import HOST, free_port, serving

BATCH_ELEMENTS = 1 << 18


class Server(flight.FlightServerBase):
    def __init__(self, port):
        self._service = Service()
        super().__init__(f"grpc://{HOST}:{port}")

    def do_get(self, context, ticket):
        body = memoryview(ticket.ticket)
        rows = getattr(self._service, METHODS[body[-1]])(body[:-1])
        return flight.RecordBatchStream(
            pyarrow.table([rows.reshape(-1)], ["values"]).to_reader(BATCH_ELEMENTS)
        )


def serve(port):
    Server(port).serve()


@contextlib.contextmanager
def connect():
    port = free_port()
    with serving(__name__, port), flight.connect(f"grpc://{HOST}:{port}") as client:

        def send(name, body):
            ticket = flight.Ticket(body + bytes([METHODS.index(name)]))
            return client.do_get(ticket).read_all().column(0).to_numpy()

        yield Client(send)
