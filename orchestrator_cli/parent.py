"""Stopping a server when the program that started it has gone, however it went."""

import os
import select
import signal
import threading

_STDIN = 0
_CHECK_SECONDS = 1


def stop_with_parent() -> None:
    """Stops this server when the process that started it exits for any reason."""
    parent = os.getppid()

    def watch() -> None:
        # Check the parent's pid too, since the parent's forks keep the pipe open.
        while os.getppid() == parent and not select.select([_STDIN], [], [], _CHECK_SECONDS)[0]:
            pass
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()
