from typing import Generic, TypeVar

from orchestrator.domain.model import Model

T = TypeVar("T")


class Listing(Model, Generic[T]):
    items: list[T]
    next_cursor: str | None
