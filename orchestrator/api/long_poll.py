"""Long polling: holds a request until its subject stops running or the time is up."""

import time
from collections.abc import Awaitable, Callable
from typing import Annotated, TypeVar

from fastapi import Query

from orchestrator.api.services import Services
from orchestrator.infra.db.database import Tx

T = TypeVar("T")

WaitSeconds = Annotated[
    float, Query(ge=0, le=3600, description="Answers as soon as it is no longer running")
]


async def wait_until(
    services: Services,
    topic: str,
    seconds: float,
    read: Callable[[Tx], Awaitable[T]],
    is_done: Callable[[T], bool],
) -> T:
    deadline = time.monotonic() + seconds
    with services.notifications.subscribe(topic) as subscription:
        while True:
            async with services.database.reading() as tx:
                found = await read(tx)
            left = deadline - time.monotonic()
            if is_done(found) or left <= 0 or services.notifications.closing:
                return found
            await subscription.wait(left)
