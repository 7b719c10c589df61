"""Reserves a loopback port for a program that will listen on it later."""

import socket
import sys
import weakref


class ReservedPort:
    """Keeps the system from assigning this port as a free one for as long as the object lives.

    The socket never listens, so a server can still bind the port by number with SO_REUSEADDR.
    """

    def __init__(self) -> None:
        holder = socket.socket()
        weakref.finalize(self, holder.close)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        self.number: int = holder.getsockname()[1]
        if sys.platform != "linux":  # On other systems the server could not bind it as well.
            holder.close()
