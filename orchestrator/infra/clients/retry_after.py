"""Reads the `Retry-After` header, which holds a number of seconds or a date."""

from collections.abc import Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime

from orchestrator.domain.clock import seconds_until


def retry_after(headers: Mapping[str, str]) -> float:
    """Returns the seconds to wait, or zero if the header is absent, invalid or in the past."""
    value = headers.get("retry-after", "").strip()
    if value.isdecimal():
        return float(value)
    try:
        moment = parsedate_to_datetime(value)
    except (ValueError, OverflowError):
        return 0
    return max(0, seconds_until(moment.replace(tzinfo=moment.tzinfo or UTC)))
