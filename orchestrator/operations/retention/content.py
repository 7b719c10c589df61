"""Erases a session's content.

The caller must hold the conversation's lock, and the session's runs must have ended. An empty
record of each run remains, so that a repeated request finds it and starts nothing, and a reader of
its stream still gets a final event.
"""

import re
from datetime import timedelta

from sqlalchemy import (
    Text,
    and_,
    cast,
    delete,
    exists,
    func,
    or_,
    select,
    update,
)
from sqlalchemy.orm import undefer

from orchestrator.domain.artifacts import Purpose
from orchestrator.domain.clock import now
from orchestrator.domain.retention import Erased
from orchestrator.engine.artifacts import transitions as artifacts
from orchestrator.engine.artifacts.tables import Artifact, Status
from orchestrator.engine.calls import mcp_repeats
from orchestrator.engine.calls.tables import Call, CallerCall, CallerSessionRun, McpCall
from orchestrator.engine.delegation.tables import RemoteSend
from orchestrator.engine.gateway import mcp_sessions
from orchestrator.engine.gateway.tables import McpSession
from orchestrator.engine.memory.tables import Summary
from orchestrator.engine.runs import erasure, events, history
from orchestrator.engine.runs.tables import Run, RunEvent, Session, TranscriptEntry
from orchestrator.engine.surfaces.tables import Surface
from orchestrator.infra.audit import trail
from orchestrator.infra.audit.tables import AuditArguments, AuditEvent
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.expressions import one_of
from orchestrator.operations.notifications.push import erasure as push_configs
from orchestrator.operations.schedules.tables import Schedule

RECORD_LIFETIME = timedelta(days=7)
_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")

# Votes and standing approvals are deleted with their surfaces.
_CONTENT_TABLES = (TranscriptEntry, Call, Surface, Summary)
_IS_SCHEDULED = exists().where(
    Schedule.tenant_id == Artifact.tenant_id,
    Schedule.owner_id == Artifact.owner_id,
    func.strpos(cast(Schedule.spec, Text), Artifact.id) > 0,
)


async def runs_of(tx: Tx, tenant_id: str, session_id: str) -> list[Run]:
    """Returns the session's runs and all their descendants."""
    runs = select(Run).options(undefer(Run.output)).execution_options(populate_existing=True)
    own = list(await tx.scalars(runs.filter_by(tenant_id=tenant_id, session_id=session_id)))
    in_trees = runs.where(
        Run.root_run_id == one_of([run.root_run_id for run in own]), Run.parent_run_id.is_not(None)
    )
    ids = {run.id for run in own}
    return own + [run for run in await tx.scalars(in_trees) if not ids.isdisjoint(run.lineage)]


async def erase(tx: Tx, latest: Run, family: list[Run], extent: Erased, actor_id: str) -> int:
    """Returns how many runs had content erased. `latest` is the session's last run."""
    changed = []
    for run in family:
        wanted = extent if run.session_id == latest.session_id else Erased.ALL
        if run.erased not in (wanted, Erased.ALL):
            erasure.erase_content(run, wanted)
            trail.record(tx, run.scope, trail.EventType.RUN_ERASE, actor_id, {"erased": wanted})
            changed.append(run)
    if changed:
        await _delete_rows(tx, changed)
        await erase_artifacts(tx, family, actor_id)
        await push_configs.erase(tx, Run.id == one_of([run.id for run in changed]), extent=extent)
    if extent is Erased.ALL:
        erasure.schedule(latest, None if latest.parent_run_id else now() + RECORD_LIFETIME)
    return len(changed)


async def erase_artifacts(tx: Tx, family: list[Run], actor_id: str) -> None:
    """A result that is kept keeps the files that its run made, and those that it names.

    A file with a lifetime of its own lasts until then, and a schedule keeps the uploads it names.
    """
    with_result = [run for run in family if run.erased is Erased.ALL_BUT_RESULT]
    named = [id for run in with_result for id in _ID.findall(run.output or "")]
    is_output = and_(
        Artifact.purpose == Purpose.OUTPUT,
        Artifact.run_id == one_of([run.id for run in with_result]),
    )
    has_lifetime = and_(Artifact.status == Status.READY, Artifact.purge_at.is_not(None))
    await artifacts.erase_of_runs(
        tx,
        actor_id,
        [run.id for run in family],
        [run.root_run_id for run in family],
        kept=or_(is_output, has_lifetime, Artifact.id == one_of(named)),
        kept_uploads=or_(has_lifetime, _IS_SCHEDULED),
    )


async def _delete_rows(tx: Tx, runs: list[Run]) -> None:
    ids, roots = one_of([run.id for run in runs]), one_of([run.root_run_id for run in runs])
    audited = select(AuditEvent.id).where(AuditEvent.root_run_id == roots, AuditEvent.run_id == ids)
    sessions = update(Session).where(
        Session.tenant_id == runs[0].tenant_id,
        Session.id == one_of([run.session_id for run in runs]),
    )
    for statement in (
        *(delete(table).where(table.run_id == ids) for table in _CONTENT_TABLES),
        delete(RunEvent).where(RunEvent.run_id == ids, RunEvent.number > 1),
        delete(AuditArguments).where(AuditArguments.event_id.in_(audited)),
        update(McpCall).where(McpCall.run_id == ids).values(request_digest=mcp_repeats.ERASED),
        update(CallerCall)
        .where(CallerCall.run_id == ids)
        .values(request_digest=mcp_repeats.ERASED, place_digest=mcp_repeats.ERASED)
        .values(open_digest=None, working_directory=None, workspace=None),
        update(CallerSessionRun).where(CallerSessionRun.run_id == ids).values(message_digest=None),
        update(RemoteSend).where(RemoteSend.run_id == ids).values(pause=None),
        sessions.values(title="", state={}),
    ):
        await tx.execute(statement.execution_options(synchronize_session=False))
    await mcp_sessions.erase(tx, McpSession.run_id == ids)
    tx.notify(history.ERASED_TOPIC)
    await erasure.erase_request_digests(tx, Run.id == ids)
    for run in runs:
        ending = events.run_ended(run, run.output)
        tx.add(RunEvent(run_id=run.id, number=run.last_event, event=ending))
