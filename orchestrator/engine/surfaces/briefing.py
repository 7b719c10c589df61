"""Builds an approver's view of a surface, with the context that they need to decide."""

import json

from orchestrator.domain.json import Json, JsonObject, as_text
from orchestrator.domain.model import Model
from orchestrator.domain.principals import Principal
from orchestrator.engine.surfaces import cards, conversation, previews, views, votes
from orchestrator.engine.surfaces.a2ui.fields import Field
from orchestrator.engine.surfaces.answers import answer_in_words
from orchestrator.engine.surfaces.previews import PreviewView
from orchestrator.engine.surfaces.tables import Choice, Kind, Surface
from orchestrator.infra.db.database import Tx
from orchestrator.infra.resources.resource import in_tenant
from orchestrator.registry.tools.built_in import BUILT_IN
from orchestrator.registry.tools.tables import Definition, RiskLevel, Tool


class Argument(Model):
    """Values are JSON text, because a browser that parses a large number rounds it."""

    name: str
    value: str | None
    """Null if the call omits the argument."""
    before_edit: str | None
    description: str | None
    type: str | None
    required: bool
    options: list[str]


class Need(Model):
    description: str
    quorum: int
    approvals: int


class Briefing(Model):
    surface: views.SurfaceView
    can_answer: bool
    account_is_too_new: bool
    """You could answer, had your account existed when the call was made."""
    through: str | None
    """The service that acts for the requester."""
    needs: list[Need]
    tool_description: str | None
    risk_level: RiskLevel | None
    arguments: list[Argument]
    held: str | None
    """The content under review. Only people who may answer receive it."""
    answer: str | None
    """The answer to a question, in words. For a tool's question, only its answerer gets it."""
    next_id: str | None
    """The id of the next surface for the same call, if there is one."""
    story: conversation.Story | None
    """What led to the call. Null if an approval policy hides the conversation from you."""
    previews: list[PreviewView]


async def get_briefing(tx: Tx, reader: Principal, surface_id: str) -> Briefing:
    view = await views.get(tx, reader, surface_id)
    surface = await tx.get_one(Surface, surface_id)
    tool = await _tool_of(tx, surface)
    definition = tool.definition if tool else Definition()
    given = surface.card.arguments if surface.card else {}
    unedited = given if view.original_arguments is None else view.original_arguments
    approving = [vote.user_id for vote in view.votes if vote.decision is Choice.APPROVED]
    approvers = await votes.load_voters(tx, reader.tenant_id, approving)
    themselves = await votes.load_voters(tx, reader.tenant_id, [reader.id])
    can_answer = surface.is_pending and any(map(surface.ballot.is_eligible, themselves))
    return Briefing(
        surface=view,
        can_answer=can_answer,
        account_is_too_new=surface.is_pending and any(map(surface.ballot.is_too_new, themselves)),
        held=surface.held if can_answer else None,
        through=None if surface.owner_id == surface.user_id else surface.owner_id,
        needs=[
            Need(
                description=cards.describe(requirement),
                quorum=requirement.quorum,
                approvals=surface.ballot.count(requirement, approvers),
            )
            for requirement in surface.requirements
        ],
        tool_description=definition.description,
        risk_level=tool.spec.risk_level if tool else None,
        arguments=[]
        if surface.kind is Kind.REVIEW
        else _arguments(given, unedited, definition.input_schema or {}),
        answer=answer_in_words(
            surface, is_answerer=any(vote.user_id == reader.id for vote in view.votes)
        ),
        next_id=await _next_id(tx, reader, surface),
        story=await conversation.story(tx, surface, reader),
        previews=await previews.views(tx, surface, reader),
    )


async def _tool_of(tx: Tx, surface: Surface) -> Tool | None:
    if surface.card is None:
        return None
    named = in_tenant(Tool, surface.tenant_id).where(Tool.key == surface.card.name)
    return BUILT_IN.get(surface.card.name) or await tx.scalar(named)


async def _next_id(tx: Tx, reader: Principal, surface: Surface) -> str | None:
    if surface.call_id is None:
        return None
    same = views.visible_surfaces(reader).filter_by(run_id=surface.run_id, call_id=surface.call_id)
    later = await tx.scalar(same.where(Surface.seq > surface.seq).order_by(Surface.seq).limit(1))
    return later.id if later else None


def _arguments(given: JsonObject, unedited: JsonObject, schema: JsonObject) -> list[Argument]:
    whole = Field.of(schema, schema)
    declared, required = whole.properties, whole.required

    def described(name: str) -> Argument:
        field = declared.get(name) or Field({}, schema)
        return Argument(
            name=name,
            value=_text(given[name]) if name in given else None,
            before_edit=_text(unedited[name]) if name in unedited else None,
            description=as_text(field.schema.get("description") or "") or None,
            type=field.kind,
            required=name in required,
            options=[_text(value) for value, _ in field.options],
        )

    return [described(name) for name in {**given, **unedited, **declared}]


def _text(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)
