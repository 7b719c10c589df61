"""Accepts a tool's changed definition, and releases the calls that were waiting for that."""

from sqlalchemy import select

from orchestrator.domain.errors import Conflict
from orchestrator.engine.runs import records
from orchestrator.engine.surfaces import run_status
from orchestrator.engine.surfaces.surfaces import Surfaces
from orchestrator.engine.surfaces.tables import CallCard, Surface, SurfaceStatus
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import in_tenant
from orchestrator.registry.tools.catalogue import Catalogue
from orchestrator.registry.tools.tables import Tool


async def accept_tool_change(catalogue: Catalogue, change: Change, card: CallCard) -> None:
    """Pins the definition that the card showed, even if the server's has changed since."""
    assert card.listed
    named = in_tenant(Tool, change.tenant_id).where(Tool.key == card.changed_tool)
    if (tool := await change.tx.scalar(named)) is None:
        raise Conflict(f"The tool {card.changed_tool!r} was deleted. Reject this request.")
    catalogue.pin(change, tool, card.listed)


async def release_held_calls(surfaces: Surfaces, change: Change) -> None:
    """Withdraws the change surfaces of updated tools, so that their calls are decided again."""
    ids = {o.id for o in change.outcomes if o.resource == "tools" and o.action == "updated"}
    if not ids:
        return
    tx = change.tx
    tools = await tx.execute(select(Tool.id, Tool.key).filter_by(tenant_id=change.tenant_id))
    names = {name for id, name in tools if id in ids}
    pending = (
        select(Surface.id, Surface.run_id, Surface.card)
        .filter_by(tenant_id=change.tenant_id, status=SurfaceStatus.PENDING)
        .where(Surface.binding.is_(None))
    )
    for id, run_id, card in list(await tx.execute(pending.order_by(Surface.seq))):
        if card and card.changed_tool in names:
            run, surface = await records.lock(tx, run_id), await tx.get_one(Surface, id)
            if surface.is_pending:
                await surfaces.withdraw(tx, run, surface)
                await run_status.refresh(tx, run)
