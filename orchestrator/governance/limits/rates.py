"""Sliding-window rate limits that use PostgreSQL's clock and are exact across processes.

Charges are numbered, so checking "N in a window" reads only the Nth most recent one, however large
N is.
"""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import and_, delete, func, select

from orchestrator.domain.errors import TooMany
from orchestrator.domain.rate_limits import RateLimit
from orchestrator.governance.limits.tables import Charge
from orchestrator.infra.db.database import Database, Tx, lock_key

Meter = tuple[str, ...]
"""Identifies what a rate limit counts."""


@dataclass(frozen=True)
class Exceeded:
    meter: Meter
    seconds: float
    """The time until the limit allows another charge."""

    @property
    def retry_after(self) -> int:
        return math.ceil(self.seconds)


async def charge(tx: Tx, limits: Mapping[Meter, RateLimit]) -> Exceeded | None:
    """Charges every meter or none. The meters stay locked until the transaction ends."""
    charges, exceeded = await _next_charges(tx, limits)
    if exceeded is None:
        tx.add_all(charges)
    return exceeded


async def check(tx: Tx, limits: Mapping[Meter, RateLimit]) -> Exceeded | None:
    """Returns the limit that would refuse a charge now, without charging."""
    _, exceeded = await _next_charges(tx, limits)
    return exceeded


async def _next_charges(
    tx: Tx, limits: Mapping[Meter, RateLimit]
) -> tuple[list[Charge], Exceeded | None]:
    charges, exceeded = [], []
    # Meters are locked in a fixed order, so that two transactions cannot deadlock.
    for meter in sorted(limits):
        key, limit = lock_key("rate", *meter), limits[meter]
        await tx.lock(key)
        counted = select(func.coalesce(func.max(Charge.number), 0).label("last"))
        latest = counted.where(Charge.meter == key).subquery()
        nth_last = and_(Charge.meter == key, Charge.number == latest.c.last - limit.calls + 1)
        query = select(latest.c.last, Charge.at, func.clock_timestamp())
        found = await tx.execute(query.select_from(latest).outerjoin(Charge, nth_last))
        last, oldest, moment = found.one()
        window = timedelta(seconds=limit.per_seconds)
        if oldest and oldest + window > moment:
            exceeded.append(Exceeded(meter, (oldest + window - moment).total_seconds()))
        charges.append(Charge(meter=key, number=last + 1, at=moment, expires_at=moment + window))
    return charges, max(exceeded, key=lambda each: each.seconds, default=None)


async def prune(database: Database) -> None:
    async with database.transaction() as tx:
        await tx.execute(delete(Charge).where(Charge.expires_at < func.now()))


class RequestRateLimiter:
    """Limits the requests of each caller, such as an account, an agent key or an address."""

    def __init__(self, database: Database, per_minute: int | None):
        self._database = database
        self._limit = RateLimit(calls=per_minute, per_seconds=60) if per_minute else None
        # No process can admit these callers sooner, so they are refused without taking the lock.
        self._full_until: dict[Meter, float] = {}

    async def charge(self, *caller: str) -> None:
        if self._limit is None:
            return
        meter, asked = ("requests", *caller), time.monotonic()
        if self._full_until.get(meter, 0) <= asked:
            async with self._database.transaction() as tx:
                exceeded = await charge(tx, {meter: self._limit})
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
