"""Selects parts of a JSON value with JSONPath (RFC 9535)."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from orchestrator.domain.json import Json

if TYPE_CHECKING:
    from jsonpath_rfc9535 import JSONPathQuery


@lru_cache(maxsize=1024)
def parse(path: str) -> "JSONPathQuery":
    """Raises ValueError with the cause."""
    import jsonpath_rfc9535  # Few installations use it, so it is not imported at start-up.

    try:
        return jsonpath_rfc9535.compile(path)
    except (jsonpath_rfc9535.JSONPathError, ValueError, OverflowError, RecursionError) as error:
        raise ValueError(f"{path!r} is not a JSONPath such as $.payees[*].iban: {error}") from None


def select(paths: Sequence[str], value: Json) -> list[Json]:
    """Raises ValueError if a path cannot be parsed or evaluated."""
    from jsonpath_rfc9535 import JSONPathError

    try:
        return [node.value for path in paths for node in parse(path).finditer(value)]
    except JSONPathError as error:
        raise ValueError(str(error)) from None
