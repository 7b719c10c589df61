"""Fetches a card's previews when an approver asks. Each is a run of one call."""

from datetime import timedelta

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Conflict
from orchestrator.domain.principals import Principal
from orchestrator.engine.commands.resolve import lock_surface, require_eligible
from orchestrator.engine.commands.single_call_runs import SingleCallRuns
from orchestrator.engine.surfaces import previews
from orchestrator.engine.surfaces.previews import MissingArgument, PreviewView
from orchestrator.engine.surfaces.surfaces import audit
from orchestrator.engine.surfaces.tables import SurfacePreview
from orchestrator.infra.audit.trail import EventType
from orchestrator.infra.db.database import Tx

FRESH_FOR = timedelta(minutes=1)


async def fetch(tx: Tx, runs: SingleCallRuns, actor: Principal, surface_id: str) -> None:
    """Starts each of the approver's previews that is neither under way nor fresh."""
    asking, surface = await lock_surface(tx, actor, surface_id)
    await require_eligible(tx, actor, surface)
    if not surface.is_pending:
        raise Conflict("It has settled, so it needs no preview.", code=f"surface_{surface.status}")
    for policy, preview in (await previews.named_for(tx, surface, actor)).items():
        if _is_current(await previews.view(tx, surface, policy, preview)):
            continue
        try:
            arguments = previews.arguments_for(preview, surface)
        except MissingArgument:  # The preview's view gives the cause.
            continue
        run = await runs.start_for_preview(tx, asking, preview.tool, arguments)
        await tx.merge(
            SurfacePreview(
                surface_id=surface.id, policy=policy, tool_name=preview.tool, run_id=run.id
            )
        )
        data = {"policy": policy, "previewRunId": run.id}
        audit(tx, asking, surface, EventType.SURFACE_PREVIEW, actor.id, data)


def _is_current(shown: PreviewView) -> bool:
    if shown.status == "ready" and shown.fetched_at:
        return now() - shown.fetched_at < FRESH_FOR
    return shown.status in ("running", "slow")
