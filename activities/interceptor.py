"""Sends heartbeats for every activity, and reduces its errors to codes for Temporal's history."""

import asyncio
import logging
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor

from orchestrator.domain.temporal import subject_of
from orchestrator.infra.db.database import is_outage
from orchestrator.operations.telemetry import metrics

logger = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 5
"""Temporal Cloud bills each heartbeat, so they are as rare as the heartbeat timeout allows."""
GRACEFUL_SHUTDOWN_TIMEOUT = timedelta(seconds=15)
# An internal error is retried a few times. Then the run fails, instead of looking alive.
_MAX_INTERNAL_ERRORS = 5


class ActivityInterceptor(Interceptor):
    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _InboundInterceptor(next)


class _InboundInterceptor(ActivityInboundInterceptor):
    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        info = activity.info()
        if info.is_local and activity.is_worker_shutdown():
            raise _benign_error("stopping")  # the workflow goes on with an ordinary activity
        delay = info.started_time - info.current_attempt_scheduled_time
        metrics.QUEUE_DELAY.labels(info.activity_type).observe(max(0, delay.total_seconds()))
        # Temporal's own count of attempts includes outages, so heartbeats carry ours.
        (faults,) = info.heartbeat_details or [0]
        heartbeats = None if info.is_local else asyncio.create_task(_heartbeat(faults))
        try:
            return await self.next.execute_activity(input)
        except Exception as error:
            coded = _to_error_code(error, faults)
        except asyncio.CancelledError:
            why = activity.cancellation_details()
            if info.is_local or not why or not (why.not_found or why.timed_out):
                raise
            _log().warning("Run %s has gone on without this worker", _subject_id())
            coded = _benign_error("taken_for_dead")
        finally:
            if heartbeats:
                heartbeats.cancel()
        raise coded  # outside the handler, or Temporal would store the original as its cause


async def _heartbeat(faults: int) -> None:
    """Reports twice as often as the SDK sends, so that a busy event loop delays no heartbeat."""
    while True:
        await asyncio.sleep(HEARTBEAT_SECONDS / 2)
        _report(faults)


def _report(faults: int) -> None:
    """A local activity has no heartbeats, and Temporal logs a warning for each attempt at one."""
    if not activity.info().is_local:
        activity.heartbeat(faults)


def _subject_id() -> str:
    return subject_of(activity.info().workflow_id or "")


def _log() -> logging.LoggerAdapter[logging.Logger]:
    return logging.LoggerAdapter(logger, {"runId": _subject_id()})


def _benign_error(code: str) -> ApplicationError:
    """An error that is retried as usual, but for which the SDK logs no traceback."""
    return ApplicationError(code, type=code, category=ApplicationErrorCategory.BENIGN)


def _to_error_code(error: Exception, faults: int) -> ApplicationError:
    info = activity.info()
    if is_outage(error):
        _log().warning("Run %s waits for PostgreSQL (%s)", _subject_id(), type(error).__name__)
        return _benign_error("store_unavailable")
    _log().error("%s failed in run %s", info.activity_type, _subject_id(), exc_info=error)
    _report(faults + 1)
    final = faults + 1 >= _MAX_INTERNAL_ERRORS
    return ApplicationError("internal_error", type="internal_error", non_retryable=final)
