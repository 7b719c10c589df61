"""A migrated PostgreSQL cluster that is built once, and copied for each new data directory."""

import asyncio
import atexit
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from orchestrator.infra.db import schema
from orchestrator.infra.db.database import Database
from orchestrator_cli.embedded import embedded_servers


def seed(data_dir):
    """Leaves a directory that already has a cluster as it is."""
    if not (Path(data_dir) / "postgresql").exists():
        Path(data_dir).mkdir(mode=0o700, parents=True, exist_ok=True)
        # Unlike shutil, cp keeps the owner, who is not root.
        subprocess.run(["cp", "-a", _template() / "postgresql", data_dir], check=True)


@cache
def _template():
    folder = Path(tempfile.mkdtemp(prefix="template-cluster-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with (
        embedded_servers(folder, postgres=True, temporal=False) as servers,
        ThreadPoolExecutor(1) as thread,  # the caller may be inside an event loop
    ):
        thread.submit(asyncio.run, _migrate(servers.database_url)).result()
    # Tests kill processes and never the machine, so nothing needs to reach the disk.
    with (folder / "postgresql/data/postgresql.auto.conf").open("a") as settings:
        settings.write("fsync = off\n")
    return folder


async def _migrate(url):
    database = Database(url)
    await schema.migrate(database)
    await database.close()
