"""Re-encrypts every stored secret from an old ORCHESTRATOR_SECRET_KEY to the current one."""

import logging
from collections import Counter
from typing import Any

from sqlalchemy import Column, LargeBinary, select, update

from orchestrator.domain.errors import Conflict
from orchestrator.infra.db.database import Database
from orchestrator.infra.db.tables import Table
from orchestrator.infra.keyring import Keyring

logger = logging.getLogger(__name__)


def sealed_columns() -> list[Column[Any]]:
    return [
        column
        for table in Table.metadata.tables.values()
        for column in table.columns
        if isinstance(column.type, LargeBinary) and "secret" in column.name
    ]


async def reseal_all(database: Database, keyring: Keyring) -> None:
    """This is safe to interrupt, and to run alongside other processes."""
    counts: Counter[str] = Counter()
    for column in sealed_columns():
        await _reseal(database, keyring, column, counts)
    if counts["unreadable"]:
        logger.error(
            "%d stored secrets open under none of the keys. Add their key to "
            "ORCHESTRATOR_OLD_SECRET_KEYS.",
            counts["unreadable"],
        )
        return
    logger.warning(
        "All stored secrets are under the current key; %d were moved just now. Once every process "
        "has that key and earlier runs have ended, set ORCHESTRATOR_OLD_SECRET_KEYS=%s",
        counts["moved"],
        keyring.retirement(),
    )


async def _reseal(
    database: Database, keyring: Keyring, column: Column[Any], counts: Counter[str]
) -> None:
    primary_key = list(column.table.primary_key)
    async with database.reading() as tx:
        rows = (await tx.execute(select(column, *primary_key).where(column.is_not(None)))).all()
    for sealed, *ids in rows:
        try:
            resealed = keyring.resealed(sealed)
        except Conflict:
            counts["unreadable"] += 1
            continue
        if resealed != sealed:
            # Do not overwrite a value that was replaced meanwhile.
            same_row = (part == id for part, id in zip(primary_key, ids, strict=True))
            change = update(column.table).where(column == sealed, *same_row)
            async with database.transaction() as tx:
                await tx.execute(change.values({column: resealed}))
            counts["moved"] += 1
