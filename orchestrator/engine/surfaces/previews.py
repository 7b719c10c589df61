"""Shows the previews that approval policies name. `commands/previews.py` fetches them."""

import json
from datetime import datetime, timedelta
from typing import Literal

from sqlalchemy import select

from orchestrator.domain.approvals import Requirement
from orchestrator.domain.calls import ToolResult
from orchestrator.domain.clock import now
from orchestrator.domain.json import JsonObject
from orchestrator.domain.messages import shortened
from orchestrator.domain.model import Model
from orchestrator.domain.principals import Principal
from orchestrator.engine.calls.tables import Call, CallResult
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces.tables import Kind, Surface, SurfacePreview
from orchestrator.governance.policy.tables import ApprovalPolicy, PreviewSpec
from orchestrator.identity.resources import labels_of
from orchestrator.infra.db.database import Tx
from orchestrator.infra.resources.resource import in_tenant

MAX_CHARACTERS = 20_000
SLOW_AFTER = timedelta(seconds=5)

_Status = Literal["not_fetched", "running", "slow", "ready", "failed"]


class PreviewView(Model):
    policy: str
    tool: str
    status: _Status
    text: str | None = None
    """The beginning of the tool's result, or why there is none."""
    fetched_at: datetime | None = None


class MissingArgument(Exception):
    """The call lacks an argument that the preview takes a value from."""


async def named_for(tx: Tx, surface: Surface, reader: Principal) -> dict[str, PreviewSpec]:
    """Returns the previews of the reader's own policies, by policy. An auditor gets them all."""
    names = [r.policy for r in surface.requirements if r.policy and _is_for(reader, surface, r)]
    if not names or surface.kind not in (Kind.TOOL_APPROVAL, Kind.OUTCOME_UNKNOWN):
        return {}
    query = in_tenant(ApprovalPolicy, surface.tenant_id).where(ApprovalPolicy.key.in_(names))
    policies = await tx.scalars(query.order_by(ApprovalPolicy.key))
    return {policy.key: policy.spec.preview for policy in policies if policy.spec.preview}


def _is_for(reader: Principal, surface: Surface, requirement: Requirement) -> bool:
    if reader.can_read_all:
        return True
    if requirement.exclude_requester and reader.id in surface.ballot.requesters:
        return False
    return not requirement.audience(surface.escalated_seconds).isdisjoint(labels_of(reader))


def arguments_for(preview: PreviewSpec, surface: Surface) -> JsonObject:
    given = surface.card.arguments if surface.card else {}
    arguments = dict(preview.arguments)
    for name, source in preview.arguments_from.items():
        value = given
        for key in [source] if source in given else source.split("."):
            if not isinstance(value, dict) or key not in value:
                raise MissingArgument(f"The call has no argument {source!r}, which it needs.")
            value = value[key]
        arguments[name] = value
    return arguments


async def views(tx: Tx, surface: Surface, reader: Principal) -> list[PreviewView]:
    named = await named_for(tx, surface, reader)
    return [await view(tx, surface, policy, preview) for policy, preview in named.items()]


async def view(tx: Tx, surface: Surface, policy: str, preview: PreviewSpec) -> PreviewView:
    if row := await tx.get(SurfacePreview, (surface.id, policy)):
        run = await tx.get_one(Run, row.run_id)
        status, text = await _outcome(tx, run)
        return PreviewView(
            policy=policy,
            tool=row.tool_name,
            status=status,
            text=text and shortened(text, MAX_CHARACTERS),
            fetched_at=run.finished_at,
        )
    try:
        arguments_for(preview, surface)
    except MissingArgument as missing:
        return PreviewView(policy=policy, tool=preview.tool, status="failed", text=str(missing))
    return PreviewView(policy=policy, tool=preview.tool, status="not_fetched")


async def _outcome(tx: Tx, run: Run) -> tuple[_Status, str | None]:
    if run.erased:
        return "failed", "Its result was erased."
    if not run.finished_at:
        return "slow" if now() - run.created_at > SLOW_AFTER else "running", None
    result = await tx.scalar(select(CallResult.result).join(Call).where(Call.run_id == run.id))
    if result is None:
        return "failed", run.error.message if run.error else "It was cancelled."
    if result.is_error:
        return "failed", json.loads(result.content[0]["text"])["error"]["message"]
    return "ready", _text_of(result)


def _text_of(result: ToolResult) -> str:
    if result.structured is not None and not any("text" in block for block in result.content):
        return json.dumps(result.structured, ensure_ascii=False, indent=2)
    return "\n".join(str(block.get("text", f"[{block.get('type')}]")) for block in result.content)
