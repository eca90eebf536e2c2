"""A TCP relay on loopback, through which a test watches or spoils a server's replies."""

import contextlib
import socket
import threading


class Proxy:
    def __init__(self, server_address):
        self.sent = self.received = self.cuts = 0
        #: Takes the bytes of a reply, and returns those to pass on, or None to cut the connection.
        self.on_reply = lambda data: data
        #: While it is clear, new connections wait.
        self.accepting = threading.Event()
        self.accepting.set()
        self._server = ("127.0.0.1", int(server_address.rpartition(":")[2]))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *exception):
        _cut(*self._sockets)
        self.accepting.set()
        for each in self._sockets:
            each.close()

    def cut_once(self, when):
        """Loses the connection, with the first reply bytes that `when` accepts."""

        def on_reply(data):
            if not when(data):
                return data
            self.on_reply = lambda data: data
            self.cuts += 1
            return None

        self.on_reply = on_reply

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                caller = self._listener.accept()[0]
                self.accepting.wait()
                pair = caller, socket.create_connection(self._server)
                self._sockets += pair
                for source, target in pair, pair[::-1]:
                    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    arguments = source, target, source is pair[1]
                    threading.Thread(target=self._relay, args=arguments, daemon=True).start()

    def _relay(self, source, target, is_reply):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 20):
                if is_reply:
                    self.received += len(data)
                    if (data := self.on_reply(data)) is None:
                        break
                else:
                    self.sent += len(data)
                target.sendall(data)
        _cut(source, target)


def _cut(*sockets):
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
