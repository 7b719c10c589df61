"""Chaining committed events, off the hot path."""

from orchestrator.db.database import Database
from orchestrator.keyring import Keyring


class Sealer:
    def __init__(self, database: Database, keyring: Keyring):
        self._database = database
        self._keyring = keyring

    async def seal_due(self) -> None:
        pass
