"""A TCP relay on loopback that goes dead at a chosen request, as a failing server would."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit


@contextmanager
def failing_at(url, marker, delivered):
    """Yield an address for ``url``. The request with ``marker`` and all after it fail."""
    target, dead = urlsplit(url), threading.Event()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with (
                suppress(OSError),
                socket.create_connection((target.hostname, target.port)) as server,
            ):
                last = False
                while not dead.is_set():
                    for source in select.select([self.request, server], [], [], 0.2)[0]:
                        if not (data := source.recv(1 << 16)):
                            return
                        last = last or (source is self.request and marker in data)
                        if last and (source is server or not delivered):
                            dead.set()
                            return
                        (server if source is self.request else self.request).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{relay.server_address[1]}"
            assert dead.is_set(), f"No request held {marker}"
        finally:
            dead.set()
            relay.shutdown()
