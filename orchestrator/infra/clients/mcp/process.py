"""Runs a stdio server's process: starts it, pipes its data, and kills its process group."""

import asyncio
import logging
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import Self

import anyio
from mcp.client.stdio import get_default_environment

from orchestrator.domain.calls import NotSent
from orchestrator.infra.clients.mcp.config import StdioServer

logger = logging.getLogger(__name__)

_GRACE_SECONDS = 1.0
_LARGEST_PIPE_BYTES = 2**20
_STDERR_BYTES = 4096
_SHORTEST_SECRET = 4


class ServerProcess(asyncio.SubprocessProtocol):
    _transport: asyncio.SubprocessTransport

    def __init__(self, server: StdioServer, on_output: Callable[[bytes], None]):
        self._server = server
        self._on_output = on_output
        # Keeping the read end open lets us count afterwards the bytes the server never read.
        self._unread, self._stdin = os.pipe()
        os.set_blocking(self._stdin, False)
        self._stderr = b""
        self._exited = asyncio.Event()
        self._silent = asyncio.Event()
        self.gone = asyncio.Event()
        """Set when the process has exited or closed its output."""

    @classmethod
    async def start(cls, server: StdioServer, on_output: Callable[[bytes], None]) -> Self:
        process = cls(server, on_output)
        try:
            process._transport, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: process,
                server.command,
                *server.args,
                stdin=process._unread,
                env=get_default_environment() | dict(server.env),
                cwd=server.cwd,
                start_new_session=True,
            )
        except BaseException as error:
            os.close(process._unread)
            os.close(process._stdin)
            if not isinstance(error, OSError | ValueError):
                raise
            reason = error.strerror if isinstance(error, OSError) else "invalid character"
            raise NotSent(
                f"could not start {server.command} ({reason}): check its command, args and cwd"
            ) from None
        return process

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1:
            self._on_output(data)
        else:
            self._stderr = (self._stderr + data)[-_STDERR_BYTES:]

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._silent.set()
            self.gone.set()

    def process_exited(self) -> None:
        self._exited.set()
        self.gone.set()

    async def write(self, data: memoryview, before: Callable[[], None]) -> int:
        """Waits for room in the pipe and writes what fits. `before` can raise to prevent it."""
        await anyio.wait_writable(self._stdin)
        before()
        return os.write(self._stdin, data)

    async def stop(self) -> int:
        """Stops the process, and returns how many of the last bytes written it never read."""
        unexpected = self.gone.is_set()
        os.close(self._stdin)
        unread = _drain(self._unread)
        await _wait_briefly(self._exited)
        self._signal(signal.SIGTERM)
        await _wait_briefly(self._exited)
        await _wait_briefly(self._silent)
        self._signal(signal.SIGKILL)
        await _wait_briefly(self._exited)
        self._transport.close()
        if unexpected:
            logger.warning("%s. It last wrote: %r", self.ending, self._redacted_stderr())
        return unread

    @property
    def ending(self) -> str:
        return f"{self._server.command} exited with status {self._transport.get_returncode()}"

    def _signal(self, number: signal.Signals) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._transport.get_pid(), number)

    def _redacted_stderr(self) -> str:
        text = self._stderr.decode(errors="replace")
        if len(self._stderr) == _STDERR_BYTES:
            text = text.partition("\n")[2]  # Truncation may have split a secret.
        given = [*dict(self._server.env).values(), *self._server.args]
        secrets = [line for value in given for line in value.splitlines()]
        for secret in sorted(secrets, key=len, reverse=True):
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "***")
        return text.strip()


def _drain(pipe: int) -> int:
    """Empties the pipe in one read, so that no other reader can take bytes from the middle."""
    os.set_blocking(pipe, False)
    try:
        return len(os.read(pipe, _LARGEST_PIPE_BYTES))
    except BlockingIOError:
        return 0
    finally:
        os.close(pipe)


async def _wait_briefly(event: asyncio.Event) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), _GRACE_SECONDS)
