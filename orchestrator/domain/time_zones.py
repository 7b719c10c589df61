"""The names of time zones that users may give."""

from difflib import get_close_matches
from functools import cache
from zoneinfo import available_timezones


@cache
def time_zones() -> set[str]:
    return available_timezones() - {"localtime"}  # That one differs from machine to machine.


def validate_time_zone(name: str) -> str:
    if name in time_zones():
        return name
    by_lower_case = {zone.lower(): zone for zone in time_zones()}
    close = get_close_matches(name.lower(), by_lower_case, 1)
    example = by_lower_case[close[0]] if close else "Europe/Berlin"
    raise ValueError(f"there is no time zone {name!r}; give an IANA name, such as {example}")
