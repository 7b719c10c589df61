"""The background jobs, and how often each runs."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

from orchestrator.api.agui import pruning
from orchestrator.api.services import Services
from orchestrator.engine.commands import connection_access
from orchestrator.engine.commands.recovery import RunRecovery
from orchestrator.engine.gateway.provenance import caller_sessions, sessions
from orchestrator.engine.runs import erasure, history
from orchestrator.governance.budgets import totals
from orchestrator.governance.limits import rates
from orchestrator.governance.limits.capacity import Capacity
from orchestrator.governance.limits.circuits import CircuitBreakers
from orchestrator.governance.totals import entries
from orchestrator.infra.db import stalled_sessions
from orchestrator.infra.workflows.leases import RENEWAL_SECONDS, Leases
from orchestrator.infra.workflows.recovery import Recovery
from orchestrator.operations.notifications.channels import AnyChannel
from orchestrator.operations.notifications.deliveries import PENDING_DELIVERIES
from orchestrator.operations.notifications.follower import AuditFollower
from orchestrator.operations.notifications.planner import Planner
from orchestrator.operations.notifications.push.planner import PushPlanner
from orchestrator.operations.overview.counting import count_due
from orchestrator.operations.retention.expiry import Expiry
from orchestrator.releases.evaluations.evaluations import RUNNING_EVALUATIONS
from orchestrator.releases.pipeline.releases import LIVE_RELEASES
from orchestrator_cli.wiring.common import Common


@dataclass(frozen=True)
class Job:
    every_seconds: float
    work: Callable[[], Awaitable[None]]
    workers_only: bool = True


def jobs_for(
    common: Common,
    services: Services,
    run_recovery: RunRecovery,
    leases: Leases,
    capacity: Capacity,
    circuits: CircuitBreakers,
    channels: Sequence[AnyChannel],
) -> list[Job]:
    database, outbox, deliveries = common.database, common.outbox, services.deliveries
    long_running = database.long_running
    live_work = (run_recovery.live_runs, LIVE_RELEASES, RUNNING_EVALUATIONS, PENDING_DELIVERIES)
    planner = Planner(database, deliveries, channels)
    push_planner = PushPlanner(database, deliveries)
    return [
        Job(0, common.notifications.listen, workers_only=False),
        Job(0.5, outbox.sweep, workers_only=False),
        Job(5, partial(stalled_sessions.terminate, database)),
        Job(0.5, services.sealer.seal_due),
        Job(0.25, AuditFollower(database, deliveries, common.public_url).follow),
        Job(30, deliveries.prune),
        Job(0.5, planner.plan),
        Job(600, planner.prune),
        Job(0.5, push_planner.plan),
        Job(600, push_planner.prune),
        Job(600, partial(pruning.prune, long_running)),
        Job(1, Expiry(long_running, pruning.erase_session_threads).erase_due),
        Job(5, common.artifacts.purge),
        Job(1, capacity.recount, workers_only=False),
        Job(0, partial(history.CACHE.forget_erased, common.notifications)),
        Job(0, partial(sessions.CACHE.forget_erased, common.notifications), workers_only=False),
        Job(
            0,
            partial(caller_sessions.CACHE.forget_erased, common.notifications),
            workers_only=False,
        ),
        Job(
            0,
            partial(erasure.forget_erased_rows, database, common.notifications),
            workers_only=False,
        ),
        Job(RENEWAL_SECONDS, leases.renew),
        Job(60, leases.prune),
        Job(1, circuits.refresh),
        Job(60, circuits.prune),
        Job(300, partial(connection_access.sweep, database, services.run_control)),
        Job(60, partial(rates.prune, long_running)),
        Job(600, partial(entries.prune, long_running)),
        Job(5, partial(totals.roll_up, database)),
        Job(5, partial(count_due, database)),
        *(Job(5, Recovery(database, common.workflows, work).check) for work in live_work),
        Job(3, common.mcp_sessions.check_stored),
        Job(30, common.mcp_sessions.keep_connections),
        Job(3, partial(common.change_notices.follow, services.configuration), workers_only=False),
        Job(3, services.containers.reconcile),
        Job(
            3,
            partial(common.catalogue.pin_missing_in_all_tenants, database, services.configuration),
        ),
    ]
