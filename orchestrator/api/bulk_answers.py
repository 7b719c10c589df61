"""Gives one answer to several surfaces, each through the same checks as a single answer."""

from http import HTTPStatus
from typing import Annotated

from pydantic import Field, StringConstraints

from orchestrator.api import errors
from orchestrator.domain.errors import Invalid
from orchestrator.domain.model import Model
from orchestrator.domain.principals import Principal
from orchestrator.engine.commands.resolve import SurfaceResolver
from orchestrator.engine.surfaces.submissions import Action, Submission
from orchestrator.engine.surfaces.tables import Choice

MAX_IDS = 500

SurfaceId = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$", max_length=256)]


class BulkSubmission(Model):
    ids: list[SurfaceId] = Field(min_length=1, max_length=MAX_IDS)
    action: Action


class BulkResult(Model):
    id: str
    status: int
    """The HTTP status that answering this surface alone would have got."""
    decision: Choice | None = None
    """Null if the answer was refused, or if the surface still waits for other votes."""
    code: str | None = None
    detail: str | None = None


class BulkResults(Model):
    items: list[BulkResult]


async def resolve_each(
    resolver: SurfaceResolver, actor: Principal, body: BulkSubmission
) -> BulkResults:
    context = body.action.context
    if context.get("editedArgs") is not None or context.get("edited_args") is not None:
        raise Invalid("An edit is for one call. Answer that one alone.", code="edit_not_allowed")
    if context.get("standing"):
        raise Invalid(
            "A standing approval is given on one call. Answer that one alone.",
            code="standing_not_allowed",
        )
    sent = Submission(action=body.action)
    results: list[BulkResult] = []
    for id in body.ids:
        if results and results[-1].status == HTTPStatus.SERVICE_UNAVAILABLE:
            # Each of the rest would wait for the database's timeout too.
            results.append(results[-1].model_copy(update={"id": id}))
        else:
            results.append(await _resolve(resolver, actor, id, sent))
    return BulkResults(items=results)


async def _resolve(
    resolver: SurfaceResolver, actor: Principal, id: str, sent: Submission
) -> BulkResult:
    try:
        view = await resolver.resolve(actor, id, sent)
    except Exception as error:
        problem = errors.ProblemDocument.model_validate_json(
            bytes(errors.error_response(error).body)
        )
        return BulkResult(id=id, status=problem.status, code=problem.code, detail=problem.detail)
    return BulkResult(id=id, status=HTTPStatus.OK, decision=view.decision)
