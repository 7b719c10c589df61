"""The query parameters of a period. A time without a zone is taken as local time."""

from datetime import datetime


def period_params(since: datetime | None, until: datetime | None) -> dict[str, str | None]:
    return {
        "from": since.astimezone().isoformat() if since else None,
        "to": until.astimezone().isoformat() if until else None,
    }
