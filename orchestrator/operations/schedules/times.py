"""Works out when a cron expression or an interval is due.

Temporal's own cron skips a time that daylight saving leaves out, fires twice at one that it
repeats, and needs both the day of the month and the weekday to match. So Temporal is given
the times that are worked out here, by the rules of Debian's cron.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from orchestrator.domain.clock import now

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_LONGEST_STEPS = {"minute": 60, "hour": 24, "day-of-month": 31, "month": 12, "day-of-week": 7}
_FORM = "give five fields (minute, hour, day of month, month, day of week), such as `0 9 * * 1-5`"


def validate_cron(cron: str) -> str:
    """Returns the expression with plain spacing, or raises ValueError."""
    cron = " ".join(cron.split())
    if "TZ=" in cron.upper():
        raise ValueError("give the time zone as `timezone`, apart from the expression")
    fields = _expanded(cron).split()
    if len(fields) != len(_LONGEST_STEPS):
        raise ValueError(_FORM)
    for field, (name, longest) in zip(fields, _LONGEST_STEPS.items(), strict=True):
        # Cron would read `*/90` as every 60 minutes.
        if any(int(step) > longest for step in re.findall(r"/([0-9]+)", field)):
            raise ValueError(f"a step in the {name} can be {longest} at most; use `everySeconds`")
    try:
        first = next(cron_times(cron, "UTC", now()), None)
    except CronSimError as error:
        raise ValueError(f"{str(error).lower()}; {_FORM}") from None
    if first is None:
        raise ValueError("no date matches it; check its day and month")
    return cron


def cron_times(cron: str, zone: str, after: datetime) -> Iterator[datetime]:
    for local in CronSim(_expanded(cron), after.astimezone(ZoneInfo(zone))):
        # From within a repeated hour, the library also offers the times of its first pass.
        if (moment := local.astimezone(UTC)) > after:
            yield moment


def next_multiple(seconds: int, after: datetime) -> datetime:
    """Intervals count from 1970, as Temporal's do."""
    return datetime.fromtimestamp((int(after.timestamp()) // seconds + 1) * seconds, UTC)


def _expanded(cron: str) -> str:
    return _NICKNAMES.get(cron.lower(), cron)
