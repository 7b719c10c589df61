"""SQL expressions that several packages use."""

from collections.abc import Iterable

from sqlalchemy import ARRAY, CollectionAggregate, Text, any_, literal


def one_of(values: Iterable[str]) -> CollectionAggregate[bool]:
    """Builds `ANY(array)`, which takes one SQL parameter where `in_` takes one for each value."""
    return any_(literal(list(values), ARRAY(Text)))
