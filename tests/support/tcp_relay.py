"""A relay on loopback whose connections can go silent, as behind a firewall that drops packets."""

import selectors
import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class TcpRelay:
    """Passes bytes on to the server at `url`, for clients that connect to its own `url`."""

    def __init__(self, url):
        target = urlsplit(url)
        self._target = ("127.0.0.1", target.port)
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        port = self._listener.getsockname()[1]
        netloc = f"{target.netloc.rpartition(':')[0]}:{port}"
        self.url = target._replace(netloc=netloc).geturl()
        self.silences_new_connections = False
        self._silence_after = None
        self._silent = []
        self._threads = [threading.Thread(target=self._accept, daemon=True)]
        self._closed = threading.Event()

    def __enter__(self):
        self._threads[0].start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        for thread in self._threads:
            thread.join()
        self._listener.close()

    def silence(self):
        """The open connections carry nothing ever again, and neither end is told."""
        for silent in self._silent:
            silent.set()

    def silence_after(self, marker):
        """The next connection to carry these bytes goes silent once it has."""
        self._silence_after = marker

    def _accept(self):
        self._listener.settimeout(0.1)
        while not self._closed.is_set():
            with suppress(TimeoutError):
                client, _ = self._listener.accept()
                self._silent.append(silent := threading.Event())
                if self.silences_new_connections:
                    silent.set()
                thread = threading.Thread(target=self._relay, args=(client, silent), daemon=True)
                self._threads.append(thread)
                thread.start()

    def _relay(self, client, silent):
        with client, suppress(OSError), socket.create_connection(self._target) as server:
            with selectors.DefaultSelector() as ends:
                for end, other in ((client, server), (server, client)):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    ends.register(end, selectors.EVENT_READ, other)
                while not silent.is_set() and not self._closed.is_set():
                    for end, _ in ends.select(0.1):
                        if not silent.is_set() and not self._copy(end.fileobj, end.data, silent):
                            return
            self._closed.wait()

    def _copy(self, source, destination, silent):
        data = source.recv(65536)
        destination.sendall(data)
        if (marker := self._silence_after) and marker in data:
            self._silence_after = None
            silent.set()
        return bool(data)
