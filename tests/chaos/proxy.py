"""A TCP proxy on loopback that can cut its connections, silence them, or lead them elsewhere.

It is a process of its own, so that the experiment's threads do not delay every query.
"""

import asyncio
import multiprocessing
import socket
import struct
import threading
from urllib.parse import urlsplit

import uvloop

HOST = "127.0.0.1"


class Proxy:
    def __enter__(self):
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs,), daemon=True)
        self._process.start()
        theirs.close()
        self._lock = threading.Lock()
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def route(self, name, url):
        """The URL that leads to `url` through the proxy. Routing a name again keeps its port."""
        target = urlsplit(url)
        port = self._ask(name, "lead_to", target.port)
        return target._replace(netloc=f"{target.netloc.rpartition(':')[0]}:{port}").geturl()

    def cut(self, name):
        """Resets the open connections, and returns how many there were."""
        return self._ask(name, "cut")

    def silence(self, name, is_silent):
        """A connection that was open during a silence never carries anything again."""
        self._ask(name, "silence", is_silent)

    def client_ports(self, name):
        """Each client's port, by the port that the server sees."""
        return self._ask(name, "client_ports")

    def _ask(self, *request):
        with self._lock:
            self._pipe.send(request)
            return self._pipe.recv()


class _End(asyncio.Protocol):
    def __init__(self, route, other=None):
        self.route, self.other = route, other
        self.is_silent = route.is_silent
        self._early = []

    def connection_made(self, transport):
        self.transport = transport
        self.route.ends.add(self)
        if self.other:
            self.other.other = self
            transport.write(b"".join(self.other._early))
            if self.other.transport.is_closing():
                transport.close()
        elif not self.is_silent:
            self._connecting = asyncio.create_task(self._connect())

    async def _connect(self):
        loop = asyncio.get_running_loop()
        try:
            await loop.create_connection(lambda: _End(self.route, self), HOST, self.route.target)
        except OSError:
            self.reset()

    def data_received(self, data):
        if self.other is None:
            self._early.append(data)
        elif not (self.is_silent or self.other.transport.is_closing()):
            self.other.transport.write(data)

    def connection_lost(self, error):
        self.route.ends.discard(self)
        if self.other and not self.is_silent:
            self.other.transport.close()

    def reset(self):
        if not self.transport.is_closing():
            at_once = struct.pack("ii", 1, 0)
            own = self.transport.get_extra_info("socket")
            own.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, at_once)
            self.transport.abort()


class _Route:
    def __init__(self):
        self.ends, self.is_silent, self._server = set(), False, None

    async def lead_to(self, port):
        self.target = port
        loop = asyncio.get_running_loop()
        self._server = self._server or await loop.create_server(
            lambda: _End(self), HOST, 0, backlog=1024
        )
        return self._server.sockets[0].getsockname()[1]

    async def cut(self):
        count = len(self.ends) // 2
        for end in list(self.ends):
            end.reset()
        return count

    async def silence(self, is_silent):
        self.is_silent = is_silent
        for end in self.ends if is_silent else ():
            end.is_silent = True

    async def client_ports(self):
        return {
            end.transport.get_extra_info("sockname")[1]: client[1]
            for end in self.ends
            if end.other
            and not end.transport.is_closing()
            and (client := end.other.transport.get_extra_info("peername"))
        }


def _serve(pipe):
    async def obey():
        routes = {}
        while True:
            try:
                name, command, *arguments = await asyncio.to_thread(pipe.recv)
            except EOFError:
                return
            pipe.send(await getattr(routes.setdefault(name, _Route()), command)(*arguments))

    uvloop.run(obey())
