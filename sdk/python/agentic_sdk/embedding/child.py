"""Runs `orchestrator serve` as a child process. It uses threads to outlive any event loop."""

import asyncio
import json
import logging
import os
import shutil
import subprocess
import sysconfig
import threading
from collections import deque
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import IO

from agentic_sdk.errors import PlatformError
from agentic_sdk.files import StrPath

logger = logging.getLogger("agentic_sdk.embedded")

_STOP_SECONDS = 60


@dataclass(frozen=True)
class Server:
    url: str
    token: str = field(repr=False)
    data_dir: str


class ServerProcess:
    def __init__(self, data_dir: StrPath | None, environment: Mapping[str, str]):
        place = ["--temporary"] if data_dir is None else [f"--data-dir={os.fspath(data_dir)}"]
        self._process = subprocess.Popen(
            [_program(), "serve", "--port=0", "--json", "--with-parent", *place],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            # Ctrl-C goes only to the parent, which may still need the server.
            start_new_session=True,
        )
        self._token = environment.get("ORCHESTRATOR_ADMIN_TOKEN", "")
        self._server: Server | None = None
        self._settled = threading.Event()
        self._last_lines: deque[str] = deque(maxlen=15)
        self._log = threading.Thread(target=self._relay, args=[self._process.stderr], daemon=True)
        self._log.start()
        threading.Thread(target=self._greet, args=[self._process.stdout], daemon=True).start()

    @property
    def has_exited(self) -> bool:
        return self._process.poll() is not None

    def ready(self) -> Server:
        """Blocks until the server accepts requests."""
        self._settled.wait()
        if self._server:
            return self._server
        self._log.join(_STOP_SECONDS)
        cause = "\n".join(self._last_lines).removeprefix("Error: ") or "It gave no reason."
        raise PlatformError(f"The embedded orchestrator did not start. {cause}", code="not_started")

    def stop(self) -> None:
        """Blocks until the server has exited. It is safe to call twice."""
        assert self._process.stdin
        # Closing the pipe is not enough if a forked process also holds it.
        with suppress(BrokenPipeError, ValueError), self._process.stdin as pipe:
            pipe.write(b"\n")
        try:
            self._process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _greet(self, output: IO[bytes]) -> None:
        with output:
            for line in output:
                with suppress(ValueError, LookupError, TypeError):
                    ready = json.loads(line)
                    token = ready["token"] or self._token
                    self._server = Server(ready["url"], token, ready["dataDir"])
                    self._settled.set()
        self._settled.set()

    def _relay(self, log: IO[bytes]) -> None:
        with log:
            for raw in log:
                self._last_lines.append(line := raw.decode(errors="replace").rstrip())
                # Lines logged during startup are progress, or are included in the error.
                logger.log(logging.WARNING if self._server else logging.INFO, "%s", line)


@asynccontextmanager
async def run_server(
    data_dir: StrPath | None, environment: Mapping[str, str]
) -> AsyncIterator[Server]:
    child = ServerProcess(data_dir, environment)
    try:
        yield await asyncio.to_thread(child.ready)
    finally:
        await asyncio.shield(asyncio.to_thread(child.stop))


def _program() -> str:
    """Finds `orchestrator`, preferring this environment's own even if it is not activated."""
    folders = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    if program := shutil.which("orchestrator", path=folders):
        return program
    raise PlatformError(
        "Embedding needs the `orchestrator` program, and only the SDK is installed. Install "
        "agentic-orchestrator here or on the PATH, or connect to a server with PlatformClient.",
        code="not_installed",
    )
