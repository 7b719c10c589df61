"""The response model and the filters that list routes share."""

from collections.abc import Iterable
from typing import Any, Generic, TypeVar

from orchestrator.domain.model import Model
from orchestrator.infra.db.paging import Paging

T = TypeVar("T")


class Listing(Model, Generic[T]):
    items: list[T]
    next_cursor: str | None


def filters_in(query: Paging, *, but: Iterable[str] = ()) -> dict[str, Any]:
    """Returns the given query fields for `filter_by`. Each field is named after its column."""
    return query.model_dump(exclude_none=True, exclude={*Paging.model_fields, *but})
