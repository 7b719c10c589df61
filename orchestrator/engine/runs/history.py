"""Keeps recent sessions' messages parsed, so that a segment reads only those that are new.

Every read asks PostgreSQL which messages stand, so a changed or erased one is never returned.
"""

import json
from collections import OrderedDict
from dataclasses import dataclass, field

from sqlalchemy import Text, bindparam, cast, func, literal, select
from sqlalchemy.dialects.postgresql import aggregate_order_by

from orchestrator.domain.messages import Message
from orchestrator.engine.runs.tables import Part, TranscriptEntry
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.notifications import Notifications
from orchestrator.infra.db.prepared import Query
from orchestrator.infra.db.row_versions import ROW_VERSION

ERASED_TOPIC = "messages erased"
ORDER = (
    TranscriptEntry.run_number,
    TranscriptEntry.segment,
    TranscriptEntry.part,
    TranscriptEntry.position,
    TranscriptEntry.seq,
)
IS_FOR_AGENT = TranscriptEntry.part != Part.NOTES

_MAX_CHARACTERS = 4 * 2**20
_KEPT_SECONDS = 600
_IS_NEW = TranscriptEntry.seq > bindparam("after")
_READ = Query(
    select(
        func.string_agg(ROW_VERSION, aggregate_order_by(literal(" "), *ORDER)),
        func.array_agg(ROW_VERSION).filter(_IS_NEW),
        func.array_agg(cast(TranscriptEntry.message, Text)).filter(_IS_NEW),
        func.max(TranscriptEntry.seq),
    )
    .where(TranscriptEntry.tenant_id == bindparam("tenant"))
    .where(TranscriptEntry.session_id == bindparam("session"), IS_FOR_AGENT)
)


@dataclass(frozen=True)
class _History:
    by_version: dict[str, Message] = field(default_factory=dict)
    last_seq: int = 0
    characters: int = 0


class HistoryCache:
    """Caches sessions' messages, and evicts the least recently read when it is full."""

    def __init__(self, max_characters: int = _MAX_CHARACTERS) -> None:
        self._sessions: OrderedDict[tuple[str, str], _History] = OrderedDict()
        self._max_characters = max_characters
        self.characters = 0

    async def read(self, tx: Tx, tenant_id: str, session_id: str) -> list[Message]:
        key = tenant_id, session_id
        known = self._sessions.get(key, _History())
        while True:
            ((standing, versions, texts, last_seq),) = await tx.rows(
                _READ, tenant=tenant_id, session=session_id, after=known.last_seq
            )
            new = zip(versions or (), texts or (), strict=True)
            held = known.by_version | {v: Message.model_validate(json.loads(t)) for v, t in new}
            try:
                messages = [held[version] for version in (standing or "").split()]
            except KeyError:  # An earlier message has changed.
                known = _History()
                continue
            if len(messages) == len(held):
                characters = known.characters + sum(map(len, texts or ()))
                self._keep(key, _History(held, last_seq or 0, characters))
            else:
                self._drop(key)
            return messages

    async def forget_erased(self, notifications: Notifications) -> None:
        """Empties the cache at each erasure in any process, so that no copy stays in memory."""
        with notifications.subscribe(ERASED_TOPIC) as erasures:
            while True:
                self._sessions.clear()
                self.characters = 0
                # The limit catches a read that was under way during the erasure.
                await erasures.wait(_KEPT_SECONDS)

    def _keep(self, key: tuple[str, str], history: _History) -> None:
        self._drop(key)
        if 0 < history.characters <= self._max_characters:
            self._sessions[key] = history
            self.characters += history.characters
        while self.characters > self._max_characters:
            self._drop(next(iter(self._sessions)))

    def _drop(self, key: tuple[str, str]) -> None:
        self.characters -= self._sessions.pop(key, _History()).characters


CACHE = HistoryCache()
