"""`python -m migrations "What changes"` drafts the next migration from the tables."""

import asyncio
import sys
import tempfile
from pathlib import Path

from alembic import command
from sqlalchemy import Connection

from orchestrator.infra.db import schema
from orchestrator.infra.db.database import Database
from orchestrator_cli.embedded import embedded_servers


def _draft(connection: Connection) -> None:
    number = len(list(Path(__file__).parent.glob("versions/[0-9]*.py"))) + 1
    command.revision(
        schema.config(connection), sys.argv[1], autogenerate=True, rev_id=f"{number:04}"
    )


async def _main(url: str) -> None:
    database = Database(url)
    await schema.migrate(database)
    async with database.engine.connect() as connection:
        await connection.run_sync(_draft)
    await database.engine.dispose()


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as scratch,
        embedded_servers(Path(scratch), postgres=True, temporal=False) as servers,
    ):
        asyncio.run(_main(servers.database_url or ""))
