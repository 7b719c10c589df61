"""One thread that makes every request about calls.

Connections belong to an event loop. With a loop of their own they stay open for callers on any
thread or loop, and a report is still delivered when its caller has been cancelled.
"""

import asyncio
import atexit
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, TypeVar

import httpx

from agentic_sdk.client.connection import Connection

T = TypeVar("T")

_SILENCE_SECONDS = 30
_EXIT_SECONDS = 3


class _Connection(Connection):
    # A waiting call holds a connection, so with a limit those calls would block the others.
    _limits = httpx.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=50)


class Background:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._connections: dict[str, Connection] = {}
        self._reports: set[Future[Any]] = set()
        threading.Thread(target=self._loop.run_forever, name="agentic-calls", daemon=True).start()

    def connection(self, url: str) -> Connection:
        """Only a submitted coroutine may use it. It has no token: each request brings its own."""
        if url not in self._connections:
            self._connections[url] = _Connection(url, timeout=_SILENCE_SECONDS)
        return self._connections[url]

    def submit(self, work: Coroutine[Any, Any, T], *, delays_exit: bool = False) -> Future[T]:
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        if delays_exit:
            self._reports.add(future)
            future.add_done_callback(self._reports.discard)
        return future

    def finish(self) -> None:
        wait(self._reports.copy(), _EXIT_SECONDS)


# A forked child starts its own. It keeps its parent's, because collecting that would close
# connections that the two share.
_by_process: dict[int, Background] = {}
_locks: dict[int, threading.Lock] = {}


def background() -> Background:
    if (process := os.getpid()) not in _by_process:
        with _locks.setdefault(process, threading.Lock()):
            if process not in _by_process:
                _by_process[process] = Background()
    return _by_process[process]


@atexit.register
def _finish() -> None:
    if started := _by_process.get(os.getpid()):
        started.finish()


async def settled(future: Future[Any], seconds: float | None = None) -> None:
    """Waits for the future without cancelling it, even if this task is cancelled."""
    loop, done = asyncio.get_running_loop(), asyncio.Event()

    def wake(_: object) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(done.set)

    future.add_done_callback(wake)
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await done.wait()
