"""A loopback port for a program that will listen on it later."""

import socket
import sys
import weakref


class HeldPort:
    """While this lives, the system lends its port to nobody who asks for any free one.

    It never listens, so a server that names the port can bind it, with the usual SO_REUSEADDR.
    """

    def __init__(self) -> None:
        holder = socket.socket()
        weakref.finalize(self, holder.close)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        self.number: int = holder.getsockname()[1]
        if sys.platform != "linux":  # Elsewhere the server could not bind beside it.
            holder.close()
