"""Maps each outbox topic to the function that delivers it."""

from orchestrator.domain import temporal as names
from orchestrator.engine.turns.drivers.a2a import RemoteCanceller
from orchestrator.infra.clients.temporal import Workflows
from orchestrator.infra.db.database import Database
from orchestrator.infra.outbox.outbox import Outbox, Topic
from orchestrator.infra.workflows.generations import Generations
from orchestrator.operations.schedules.temporal_schedules import TemporalSchedules


def outbox_for(database: Database, workflows: Workflows, remote: RemoteCanceller) -> Outbox:
    generations = Generations(database, workflows)
    return Outbox(
        database,
        {
            Topic.START_RUN: lambda run_id, tenant_id, calls=0: workflows.start(
                names.RUN_WORKFLOW, run_id, names.SegmentKey(run_id, calls=int(calls)), tenant_id
            ),
            Topic.SURFACE_SETTLED: lambda run_id, surface_id: generations.signal(
                run_id, names.SURFACE_RESOLVE, surface_id
            ),
            Topic.RUN_STEERED: lambda run_id: generations.signal(run_id, names.RUN_CONTROL),
            Topic.CANCEL_REMOTE_TASK: remote.cancel,
            Topic.SYNC_SCHEDULE: TemporalSchedules(database, workflows.client).sync,
            Topic.START_DELIVERY: lambda id: workflows.start(names.DELIVERY_WORKFLOW, id, id),
            Topic.START_EVALUATION: lambda id, tenant_id: workflows.start(
                names.EVALUATION_WORKFLOW, id, id, tenant_id
            ),
            Topic.START_RELEASE: lambda id, tenant_id: workflows.start(
                names.RELEASE_WORKFLOW, id, id, tenant_id
            ),
        },
    )
