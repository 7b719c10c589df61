"""Keyset paging, which costs the same on the last page as on the first."""

import base64
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

from pydantic import Field, TypeAdapter
from sqlalchemy import Select
from sqlalchemy.orm import InstrumentedAttribute

from orchestrator.domain.errors import Invalid
from orchestrator.domain.model import Model
from orchestrator.infra.db.database import Tx

T = TypeVar("T")

NOT_OUR_CURSOR = "That cursor is not ours. Pass the `nextCursor` of the last page."

_POSITION: TypeAdapter[int] = TypeAdapter(Annotated[int, Field(ge=0, lt=2**63)])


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
        raise Invalid(NOT_OUR_CURSOR) from None


def cursor_at(position: int) -> str:
    return base64.urlsafe_b64encode(str(position).encode()).decode().rstrip("=")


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
