"""Keyset paging, which costs the same on the last page as on the first."""

import base64
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Generic, TypeVar

from pydantic import Field, TypeAdapter
from sqlalchemy import Select
from sqlalchemy.orm import InstrumentedAttribute

from orchestrator.domain.errors import Invalid
from orchestrator.domain.model import Model
from orchestrator.infra.db.database import Tx

T = TypeVar("T")

INVALID_CURSOR = "That cursor is not valid. Pass the `nextCursor` of the last page."

_POSITION: TypeAdapter[int] = TypeAdapter(Annotated[int, Field(ge=0, lt=2**63)])
_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)


class Paging(Model):
    limit: int = Field(100, ge=1, le=1000)
    cursor: str | None = Field(None, max_length=64)


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    next_cursor: str | None


def position_of(cursor: str) -> int:
    try:
        return _POSITION.validate_json(base64.urlsafe_b64decode(cursor + "=="))
    except ValueError:
        raise Invalid(INVALID_CURSOR) from None


def cursor_at(position: int) -> str:
    return base64.urlsafe_b64encode(str(position).encode()).decode().rstrip("=")


def time_cursor_at(moment: datetime, position: int) -> str:
    """Returns the cursor for a list that is ordered by a time, and then by a position."""
    return f"{cursor_at((moment - _EPOCH) // _MICROSECOND)}.{cursor_at(position)}"


def time_and_position_of(cursor: str) -> tuple[datetime, int]:
    microseconds, _, position = cursor.partition(".")
    try:
        return _EPOCH + position_of(microseconds) * _MICROSECOND, position_of(position)
    except OverflowError:
        raise Invalid(INVALID_CURSOR) from None


async def page(
    tx: Tx,
    query: Select[T],
    by: InstrumentedAttribute[Any],
    paging: Paging,
    *,
    newest_first: bool = False,
) -> Page[T]:
    if paging.cursor:
        position = position_of(paging.cursor)
        query = query.where(by < position if newest_first else by > position)
    query = query.order_by(by.desc() if newest_first else by).limit(paging.limit + 1)
    rows = list(await tx.scalars(query))
    items = rows[: paging.limit]
    more = len(rows) > len(items)
    return Page(items, cursor_at(getattr(items[-1], by.key)) if more else None)
