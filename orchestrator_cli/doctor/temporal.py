"""Checks Temporal, and that a worker uses both this namespace and this database."""

import re
from datetime import UTC
from urllib.parse import unquote

from sqlalchemy import text
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from orchestrator.domain.clock import seconds_until
from orchestrator.domain.temporal import TASK_QUEUE
from orchestrator.infra.db.database import Database
from orchestrator.infra.db.notifications import WORKER_PROBE
from orchestrator_cli import connections
from orchestrator_cli.doctor.findings import Verdict, counted, note, ok, some_of, wrong
from orchestrator_cli.settings import Settings

REMEDY = (
    "Check that Temporal runs and can be reached from here, and check "
    "ORCHESTRATOR_TEMPORAL_ADDRESS and the ORCHESTRATOR_TEMPORAL_TLS settings."
)
_START_A_WORKER = "Start `orchestrator worker` with these settings, or read in its log why it ends."
_POLL_SECONDS = 120  # A poll lasts up to a minute.
# Each process probes PostgreSQL every 2 s.
_SESSIONS = text(
    "select query from pg_stat_activity where datname = current_database() and ("
    "state_change > statement_timestamp() - interval '10 s' and starts_with(query, :probe) "
    "or query = '<insufficient privilege>' and application_name = 'agentic-orchestrator' "
    "or state = 'disabled')"
)


class TemporalChecks:
    def __init__(self, settings: Settings):
        self._settings = settings
        self._client: Client | None = None

    async def reachable(self) -> Verdict:
        address, namespace = self._settings.temporal_address, self._settings.temporal_namespace
        if address is None:
            return wrong("It has no address.", "Set ORCHESTRATOR_TEMPORAL_ADDRESS to HOST:PORT.")
        try:
            self._client = await connections.connect_to_temporal(self._settings, address)
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND:
                return wrong(
                    f"Temporal has no namespace {namespace!r}.",
                    "Create it, or correct ORCHESTRATOR_TEMPORAL_NAMESPACE.",
                )
            if error.status in (RPCStatusCode.PERMISSION_DENIED, RPCStatusCode.UNAUTHENTICATED):
                return wrong(
                    f"Temporal refuses access to the namespace {namespace!r}.",
                    "Check ORCHESTRATOR_TEMPORAL_API_KEY or the client's certificate, and "
                    "ORCHESTRATOR_TEMPORAL_NAMESPACE.",
                )
            raise
        except RuntimeError as error:
            return wrong(f"Temporal at {address} cannot be used: {_cause(str(error))}.", REMEDY)
        return ok(f"The namespace {namespace!r} opens at {address}.")

    async def workers(self, database: Database | None) -> Verdict:
        polling = await self._pollers()
        # Temporal lists a worker for minutes after it has died, and PostgreSQL does not.
        alive = await _workers_at(database) if database else None
        if alive is None and polling:
            return note(
                f"{counted(len(polling), 'worker')} polled Temporal in the last two minutes.",
                "To see whether they are still alive, connect to PostgreSQL as they do.",
            )
        if not alive:
            seen = f" Temporal last heard from {some_of(sorted(polling))}." if polling else ""
            return wrong(f"No worker is running, so runs wait.{seen}", _START_A_WORKER)
        if astray := sorted(alive - polling):
            return wrong(
                f"Not every worker on this database polls this namespace: {some_of(astray)}.",
                "Give every process the same ORCHESTRATOR_TEMPORAL_ADDRESS and "
                "ORCHESTRATOR_TEMPORAL_NAMESPACE. If one has only just started, check again.",
            )
        return ok(f"{counted(len(alive), 'worker')} running: {some_of(sorted(alive))}.")

    async def _pollers(self) -> set[str]:
        assert self._client
        found: set[str] = set()
        # A busy worker may poll only one of the two for a while.
        for kind in (
            TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
            TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
        ):
            request = DescribeTaskQueueRequest(
                namespace=self._client.namespace,
                task_queue=TaskQueue(name=TASK_QUEUE),
                task_queue_type=kind,
            )
            queue = await self._client.workflow_service.describe_task_queue(request)
            found.update(
                poller.identity
                for poller in queue.pollers
                if seconds_until(poller.last_access_time.ToDatetime(UTC)) > -_POLL_SECONDS
            )
        return found


def _cause(error: str) -> str:
    """The SDK prints nested Rust errors, of which the innermost says most."""
    if "InvalidContentType" in error:
        return "it has no TLS, which an API key or a TLS setting turns on"
    return str([error, *re.findall(r'(?:message|error): "?([^"}]+)', error)][-1].strip())


async def _workers_at(database: Database) -> set[str] | None:
    """Returns their identities, or None if PostgreSQL does not show us what they run."""
    async with database.reading() as tx:
        queries = list(await tx.scalars(_SESSIONS, {"probe": WORKER_PROBE}))
    probes = [query for query in queries if query.startswith(WORKER_PROBE)]
    if queries and not probes:
        return None
    return {unquote(probe.removeprefix(WORKER_PROBE)) for probe in probes}
