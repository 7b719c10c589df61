"""Searches runs and their calls for text.

An index of the text would slow every run, and be one more copy to erase. So a request reads a
bounded stretch of runs, and its cursor leads to the next stretch.
"""

import json
import re
from typing import Any

from sqlalchemy import ColumnElement, Select, Text, and_, case, cast, func, or_, select
from sqlalchemy.orm import InstrumentedAttribute

from orchestrator.engine.calls.tables import Call
from orchestrator.engine.calls.tool_names import names_a_tool
from orchestrator.engine.runs.access import RunAccess
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.paging import Page, Paging, cursor_at, page, position_of

MAX_RUNS = 2000
MAX_STORED_BYTES = 8 * 2**20


async def search(
    tx: Tx, access: RunAccess, runs: Select[Run], text: str, paging: Paging
) -> Page[Run]:
    """Searches one batch of runs, newest first. A page with no matches may still have a cursor."""
    sizes = runs.with_only_columns(Run.seq, case((access.readable, _stored_bytes()), else_=0))
    if paging.cursor:
        sizes = sizes.where(Run.seq < position_of(paging.cursor))
    rows = list(await tx.execute(sizes.order_by(Run.seq.desc()).limit(MAX_RUNS + 1)))
    stretch = fitting([(seq, size) for seq, size in rows])
    if not stretch:
        return Page([], None)
    matches = runs.where(Run.seq.in_(stretch), _matches(access, text))
    found = await page(tx, matches, Run.seq, paging, newest_first=True)
    further = cursor_at(stretch[-1]) if len(stretch) < len(rows) else None
    return Page(found.items, found.next_cursor or further)


def fitting(sizes: list[tuple[int, int]]) -> list[int]:
    """Returns the runs that one request reads. The first always fits, so that a search advances."""
    stretch, total = [], 0
    for seq, size in sizes[:MAX_RUNS]:
        stretch.append(seq)
        if (total := total + size) >= MAX_STORED_BYTES:
            break
    return stretch


def _stored_bytes() -> ColumnElement[int]:
    of_calls = select(func.sum(func.pg_column_size(Call.arguments))).where(Call.run_id == Run.id)
    parts = [func.pg_column_size(column) for column in (Run.input, Run.output, Run.error)]
    return sum(
        (func.coalesce(part, 0) for part in parts), func.coalesce(of_calls.scalar_subquery(), 0)
    )


def _matches(access: RunAccess, text: str) -> ColumnElement[bool]:
    pattern = _pattern(text)

    def holds(*columns: InstrumentedAttribute[Any]) -> ColumnElement[bool]:
        return or_(*(cast(column, Text).regexp_match(pattern) for column in columns))

    in_call = or_(
        and_(holds(Call.tool_name), or_(access.readable, names_a_tool(access.reader.tenant_id))),
        and_(access.readable, holds(Call.arguments)),
    )
    # As a scalar subquery it runs for each run. PostgreSQL may hash an EXISTS over all calls.
    has_call = select(Call.id).where(Call.run_id == Run.id, in_call).limit(1).scalar_subquery()
    return or_(
        Run.id == text,
        holds(Run.agent_id),
        and_(access.readable, holds(Run.user_id, Run.input, Run.output, Run.error)),
        has_call.is_not(None),
    )


def _pattern(text: str) -> str:
    """Matches the text in either case, as it is or with JSON's escapes, whatever the locale.

    Stored JSON is searched as written, because PostgreSQL refuses to decode one that holds a NUL.
    """

    def spellings(character: str) -> str:
        cases = {character, character.lower(), character.upper()}
        written = cases | {json.dumps(each)[1:-1] for each in cases}
        return "|".join(map(re.escape, sorted(written)))

    return "".join(f"(?:{spellings(character)})" for character in text)
