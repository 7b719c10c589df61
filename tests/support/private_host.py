"""A loopback address that the shared server has not opened to developers."""

import socket
import socketserver
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class PrivateHost(socketserver.ThreadingTCPServer):
    """Passes connections on to one of the tests' own servers, and counts them."""

    daemon_threads = True

    def __init__(self, url):
        super().__init__(("127.0.0.2", 0), socketserver.BaseRequestHandler)
        parts = urlsplit(url)
        self._port, self.connections = parts.port, 0
        self.url = parts._replace(netloc=f"127.0.0.2:{self.server_address[1]}").geturl()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def finish_request(self, near, _):
        self.connections += 1
        with socket.create_connection(("127.0.0.1", self._port)) as far:
            threading.Thread(target=_copy, args=[far, near], daemon=True).start()
            _copy(near, far)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def _copy(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
