from collections.abc import Iterable
from typing import Any, Generic, TypeVar

from orchestrator.domain.model import Model
from orchestrator.infra.db.paging import Paging

T = TypeVar("T")


class Listing(Model, Generic[T]):
    items: list[T]
    next_cursor: str | None


def filters_in(query: Paging, *, but: Iterable[str] = ()) -> dict[str, Any]:
    """The fields that were given, for `filter_by`: each is named after its column."""
    return query.model_dump(exclude_none=True, exclude={*Paging.model_fields, *but})
