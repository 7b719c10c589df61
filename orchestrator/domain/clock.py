"""The current time, and the delays that tests may shorten."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator

_delay_scale = 1.0


def delay(seconds: float) -> float:
    """A pause before a retry. No guarantee depends on its length."""
    return seconds * _delay_scale


def scale_delays(factor: float) -> None:
    global _delay_scale
    _delay_scale = factor


def now() -> datetime:
    return datetime.now(UTC)


def seconds_until(moment: datetime) -> float:
    return (moment - now()).total_seconds()


def _in_utc(moment: datetime) -> datetime:
    if not 1970 <= moment.year < 9999:
        raise ValueError("the year must lie between 1970 and 9998")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


Moment = Annotated[datetime, AfterValidator(_in_utc)]
"""A time that a caller sends. Without a zone, it is taken as UTC."""
