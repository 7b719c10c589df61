"""The servers that all contenders share, and our processes on them."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import asyncpg
from google.protobuf.duration_pb2 import Duration
from temporalio.api.workflowservice.v1 import RegisterNamespaceRequest
from temporalio.client import Client

from benchmarks import peers
from orchestrator_cli.embedded import Temporal, embedded_servers
from orchestrator_cli.embedded.process import start_together, stop_together

_PROGRAM = str(Path(sys.executable).with_name("orchestrator"))


@dataclass(frozen=True)
class Installation:
    url: str
    token: str
    pids: list[int]
    database_url: str
    namespace: str

    @asynccontextmanager
    async def database(self) -> AsyncIterator[asyncpg.Connection]:
        connection = await asyncpg.connect(self.database_url)
        try:
            yield connection
        finally:
            await connection.close()


@dataclass(frozen=True)
class Stack:
    folder: Path
    database_url: str
    temporal_address: str
    peer_url: str

    async def new_database(self, name: str) -> str:
        connection = await asyncpg.connect(self.database_url)
        await connection.execute(f'create database "{name}"')
        await connection.close()
        return f"{self.database_url.rpartition('/')[0]}/{name}"

    @asynccontextmanager
    async def orchestrator(self, name: str, *, split: bool = False) -> AsyncIterator[Installation]:
        """`serve`, or an `api` and a `worker`, with a database and a namespace of their own."""
        temporal = await Client.connect(self.temporal_address)
        day = Duration(seconds=86_400)
        await temporal.workflow_service.register_namespace(
            RegisterNamespaceRequest(namespace=name, workflow_execution_retention_period=day)
        )
        token, database_url = secrets.token_hex(16), await self.new_database(name)
        own = {
            k: v for k, v in os.environ.items() if not k.startswith("ORCHESTRATOR_") or "_DIR" in k
        }
        settings = own | {
            "ORCHESTRATOR_DATABASE_URL": database_url,
            "ORCHESTRATOR_TEMPORAL_ADDRESS": self.temporal_address,
            "ORCHESTRATOR_TEMPORAL_NAMESPACE": name,
            "ORCHESTRATOR_SECRET_KEY": secrets.token_hex(32),
            "ORCHESTRATOR_ADMIN_TOKEN": token,
            "ORCHESTRATOR_LOG_LEVEL": "warning",
        }
        commands = [["serve", "--port", "0", "--data-dir", str(self.folder / name)]]
        if split:
            commands = [["worker"], ["api", "--port", "0"]]
            _migrate(settings)
        with ExitStack() as running:
            started = [running.enter_context(_program(c, settings)) for c in commands]
            pids = [pid for pid, _ in started]
            yield Installation(started[-1][1], token, pids, database_url, name)

    @contextmanager
    def untuned_temporal(self) -> Iterator[str]:
        """The same program on a file too, with none of our settings."""
        server = Temporal(self.folder / "untuned")
        server.tuning = ()
        try:
            start_together([server])
            yield server.address
        finally:
            stop_together([server])


def _migrate(settings: dict[str, str]) -> None:
    subprocess.run([_PROGRAM, "migrate"], env=settings, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def _program(command: list[str], settings: dict[str, str]) -> Iterator[tuple[int, str]]:
    """Gives its process id and address."""
    with subprocess.Popen(
        [_PROGRAM, *command, "--json"], stdout=subprocess.PIPE, env=settings
    ) as it:
        assert it.stdout
        try:
            yield it.pid, json.loads(it.stdout.readline())["url"]
        finally:
            it.terminate()


@contextmanager
def running() -> Iterator[Stack]:
    with (
        tempfile.TemporaryDirectory(prefix="bench-") as folder,
        embedded_servers(Path(folder), postgres=True, temporal=True) as servers,
        peers.running() as peer_url,
    ):
        assert servers.database_url
        assert servers.temporal_address
        yield Stack(Path(folder), servers.database_url, servers.temporal_address, peer_url)
