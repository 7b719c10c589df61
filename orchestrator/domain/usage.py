"""Adds up token usage and its cost."""

import math
from collections.abc import Iterable, Sequence

from orchestrator.domain.segments import Usage

MAX_MODELS = 50
_COUNTS = (
    "input_tokens",
    "output_tokens",
    "total_tokens",
    "cached_input_tokens",
    "cache_write_input_tokens",
)


def dollars(amounts: Iterable[float]) -> float:
    """Returns the rounded sum, so that three times 0.7 reaches a limit of 2.1."""
    return round(math.fsum(amounts), 10)


def known_cost(usage: Iterable[Usage]) -> float:
    return dollars(used.cost_usd or 0 for used in usage)


def cost(usage: Sequence[Usage]) -> float | None:
    """Returns None if any price is unknown, or if no usage was reported."""
    return known_cost(usage) if usage and all(u.cost_usd is not None for u in usage) else None


def unpriced_tokens(used: Usage) -> int:
    """A request without tokens counts as one, so that a total shows its cost to be incomplete."""
    return max(used.total_tokens, 1) if used.cost_usd is None else 0


def by_model(usage: Iterable[Usage]) -> list[Usage]:
    """Sums usage by model, keeping priced and unpriced tokens apart.

    Models beyond MAX_MODELS are summed under no name.
    """
    groups: dict[tuple[str | None, str | None, bool], list[Usage]] = {}
    for used in usage:
        key = used.provider, used.model, used.cost_usd is None
        if key not in groups and len(groups) >= MAX_MODELS:
            key = None, None, used.cost_usd is None
        groups.setdefault(key, []).append(used)
    return [
        Usage(
            provider=provider,
            model=model,
            cost_usd=cost(group),
            **{name: sum(getattr(used, name) for used in group) for name in _COUNTS},
        )
        for (provider, model, _), group in groups.items()
    ]
