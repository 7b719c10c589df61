"""Prices token usage, from the tenant's own prices first and then from genai-prices."""

import asyncio
from collections.abc import Mapping, Sequence

from orchestrator.domain.segments import MediaUsage, Usage
from orchestrator.domain.usage import dollars
from orchestrator.governance.budgets.tables import ANY_MODEL, PriceSpec, price_key


async def with_costs(own: Mapping[str, PriceSpec], usage: Sequence[Usage]) -> list[Usage]:
    """Adds a cost to each usage.

    Call it outside a transaction, because the bundled price list is slow to load the first time.
    """
    return [
        used.model_copy(update={"cost_usd": await _cost(own, used)})
        for used in usage
        if used.total_tokens or used.media
    ]


async def _cost(own: Mapping[str, PriceSpec], used: Usage) -> float | None:
    def at_own_price(model: str) -> float | None:
        price = own.get(price_key(used.provider, model)) or own.get(price_key(None, model))
        return _cost_at(price, used) if price else None

    if not used.model:
        return at_own_price(ANY_MODEL)
    if (cost := at_own_price(used.model)) is not None:
        return cost
    return await asyncio.to_thread(_cost_at_list_price, used.model, used) or at_own_price(ANY_MODEL)


def _token_counts(used: Usage) -> tuple[int, int, int]:
    """Returns the cache-read, cache-write and output token counts.

    Tokens of no stated kind count as output.
    """
    cached = min(used.cached_input_tokens, used.input_tokens)
    written = min(used.cache_write_input_tokens, used.input_tokens - cached)
    return cached, written, max(used.output_tokens, used.total_tokens - used.input_tokens)


def _cost_at(price: PriceSpec, used: Usage) -> float | None:
    """Returns None if the provider reported nothing of what the price is for."""
    media = used.media or MediaUsage()
    minutes = None if media.audio_seconds is None else media.audio_seconds / 60
    units = [(media.images or None, price.image_usd), (minutes, price.minute_usd)]
    by_unit = [n * rate for n, rate in units if n is not None and rate is not None]
    has_token_rate = price.input_usd or price.output_usd
    is_free = not (has_token_rate or price.image_usd or price.minute_usd)
    if used.media and not (by_unit or is_free or (used.total_tokens and has_token_rate)):
        return None
    cached, written, output = _token_counts(used)
    rates = [
        (used.input_tokens - cached - written, price.input_usd),
        (cached, price.cached_input_usd),
        (written, price.cache_write_input_usd),
        (output, price.output_usd),
    ]
    by_token = [n * (price.input_usd if rate is None else rate) / 1e6 for n, rate in rates]
    return dollars([*by_token, *by_unit])


def _cost_at_list_price(model: str, used: Usage) -> float | None:
    """Returns None if the price is unknown.

    genai-prices gives zero for a model that it has no rate for, so zero also counts as unknown.
    """
    import genai_prices

    cached, written, output = _token_counts(used)
    media = used.media or MediaUsage()
    by_medium = {
        "input_audio_tokens": media.input_audio_tokens,
        "input_image_tokens": media.input_image_tokens,
        "output_image_tokens": media.output_image_tokens,
        "audio_seconds": media.audio_seconds,
        "input_audio_seconds": media.audio_seconds,
    }
    counts = genai_prices.Usage(
        input_tokens=used.input_tokens,
        cache_read_tokens=cached,
        cache_write_tokens=written,
        output_tokens=output,
        **{name: count for name, count in by_medium.items() if count},
    )
    try:
        price = genai_prices.calc_price(counts, model, provider_id=used.provider)
    except (LookupError, ValueError):
        return None
    return dollars([float(price.total_price)]) or None
