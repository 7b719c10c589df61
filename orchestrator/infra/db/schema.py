"""Runs migrations, and checks that the database's schema is current."""

from importlib.resources import files

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, text

from orchestrator.infra.db.database import Database

_MIGRATION_LOCK = 1


class SchemaMismatch(Exception):
    pass


def config(connection: Connection) -> Config:
    made = Config(attributes={"connection": connection})
    made.set_main_option("script_location", str(files("migrations")).replace("%", "%%"))
    return made


def _is_current(connection: Connection) -> bool:
    # Migrations are imported inside this transaction, which can look like a stall on a busy
    # machine.
    connection.execute(text("set local idle_in_transaction_session_timeout = '10min'"))
    scripts = ScriptDirectory.from_config(config(connection))
    found = MigrationContext.configure(connection).get_current_revision()
    if found and found not in {script.revision for script in scripts.walk_revisions()}:
        raise SchemaMismatch("The database belongs to a newer version. Upgrade this program.")
    return found == scripts.get_current_head()


def _upgrade(connection: Connection) -> None:
    connection.execute(text(f"select pg_advisory_xact_lock({_MIGRATION_LOCK})"))
    if not _is_current(connection):
        command.upgrade(config(connection), "head")


async def migrate(database: Database) -> None:
    async with database.long_running.engine.begin() as connection:
        await connection.run_sync(_upgrade)


async def require_current(database: Database) -> None:
    async with database.engine.connect() as connection:
        if not await connection.run_sync(_is_current):
            raise SchemaMismatch("The database is not migrated. Run `orchestrator migrate` first.")
