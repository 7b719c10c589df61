"""Distinguishes PostgreSQL outages, which are retried, from our own errors."""

import asyncpg
from sqlalchemy import exc

READ_ONLY = "25006"
_ENDED_FOR_STALLING = "25P03"
# SQLSTATE classes: connection lost, rolled back, out of resources, shutting down or cancelled.
_TEMPORARY_CLASSES = ("08", "40", "53", "57")


class DatabaseUnavailable(Exception):
    """PostgreSQL cannot be reached, did not answer in time, or takes no writes.

    It replaces the driver's OSError and TimeoutError, which files and other servers raise too.
    """


def is_outage(error: BaseException) -> bool:
    """Whether PostgreSQL is down, read-only or overloaded, so that a later retry can help."""
    if isinstance(error, exc.DBAPIError):
        cause = error.orig.__cause__ if error.orig else None
        return error.connection_invalidated or (cause is not None and is_outage(cause))
    if isinstance(error, asyncpg.PostgresError):
        state = getattr(error, "sqlstate", "")
        return state[:2] in _TEMPORARY_CLASSES or state in (READ_ONLY, _ENDED_FOR_STALLING)
    return isinstance(error, DatabaseUnavailable | exc.TimeoutError | asyncpg.InternalClientError)
