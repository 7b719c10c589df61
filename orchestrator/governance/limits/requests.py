"""The API's rate limit, which applies to each account, agent key and delegation."""

import math
import time

from orchestrator.domain.errors import TooMany
from orchestrator.domain.rates import RateLimit
from orchestrator.governance.limits import rates
from orchestrator.infra.db.database import Database


class RequestRate:
    """The API's rate limit, which applies to each account, agent key and delegation."""

    def __init__(self, database: Database, per_minute: int | None):
        self._database = database
        self._limit = RateLimit(calls=per_minute, per_seconds=60) if per_minute else None
        # No process can admit these callers sooner, so they are refused without taking the lock.
        self._full_until: dict[rates.Meter, float] = {}

    async def charge(self, *caller: str) -> None:
        if self._limit is None:
            return
        meter, asked = ("requests", *caller), time.monotonic()
        if self._full_until.get(meter, 0) <= asked:
            async with self._database.transaction() as tx:
                exceeded = await rates.charge(tx, {meter: self._limit})
            if exceeded is None:
                return
            self._full_until = {m: end for m, end in self._full_until.items() if end > asked}
            self._full_until[meter] = time.monotonic() + exceeded.seconds
        seconds = min(max(math.ceil(self._full_until[meter] - time.monotonic()), 1), 60)
        raise TooMany(
            f"You may send {self._limit.calls} requests a minute. Try again in {seconds} s.",
            code="rate_limited",
            retry_after=seconds,
        )
