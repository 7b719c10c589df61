"""Parses and validates the answers that people submit to a surface."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, StrictBool, StringConstraints, model_validator

from orchestrator.domain.client_tools import MAX_RESULT_CHARACTERS, ClientResult
from orchestrator.domain.errors import Invalid
from orchestrator.domain.json import Json, JsonObject, canonical, compact, digest
from orchestrator.domain.messages import MessageId
from orchestrator.domain.model import Model, parse_model
from orchestrator.engine.surfaces import a2ui, elicitations
from orchestrator.engine.surfaces.tables import Choice, Kind, Surface

ALIAS_PREFIX = "hitl-"

_Reason = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)]


class Action(Model):
    """Ours, or the standard A2UI action object."""

    model_config = ConfigDict(extra="allow")

    name: str
    surface_id: str | None = None
    context: JsonObject = {}


class Submission(Model):
    model_config = ConfigDict(extra="allow")

    action: Action
    data_model: Json = None

    @model_validator(mode="before")
    @classmethod
    def _wrap_bare_action(cls, body: Json) -> Json:
        is_bare = isinstance(body, dict) and "action" not in body and "name" in body
        return {"action": body} if is_bare else body

    def verbatim(self) -> JsonObject:
        sent = self.model_dump(mode="json", by_alias=True, exclude_unset=True)
        return sent | {"dataModel": self.data_model}


class _Context(Model):
    """Unknown keys in an action's context are ignored."""

    model_config = ConfigDict(extra="ignore")

    reason: _Reason | None = None


class _Approval(_Context):
    confirmed: StrictBool
    edited_args: JsonObject | None = None
    standing: StrictBool = False


class _Outcome(_Context):
    selected: list[Literal["succeeded", "failed", "retry"]] = Field(min_length=1, max_length=1)


class _ClientAnswer(_Context):
    result: Json = None
    error: str | None = None
    message_id: MessageId | None = None


@dataclass(frozen=True)
class Reply:
    """A submission, parsed according to the kind of surface that it answers."""

    choice: Choice
    reason: str | None = None
    content: JsonObject | None = None
    """The arguments that are approved, or the answer to a question."""
    is_edit: bool = False
    standing: bool = False

    @property
    def digest(self) -> str:
        return digest([self.choice, self.content, self.standing])


def own_ids(surface: Surface) -> tuple[str, str]:
    """Returns the ids by which an action may refer to the surface."""
    return surface.id, f"{ALIAS_PREFIX}{surface.id}"


def a2ui_ids(surface: Surface) -> list[str]:
    """Returns the A2UI surface ids that the agent chose. Other questions may use the same ones."""
    return a2ui.surface_ids(surface.question.envelopes) if surface.question else []


def read(surface: Surface, submission: Submission) -> Reply:
    context = submission.action.context
    question = surface.question
    if question and surface.kind is Kind.AGENT:
        choices = a2ui.ids_with_buttons(question.envelopes) if question.needs_surface_id else []
        if choices and submission.action.surface_id not in choices:
            names = " or ".join(choices)
            raise Invalid(f"This asks several things. Give `action.surfaceId` as {names}.")
        answered = submission.action.surface_id if choices else None
        drawn = [e for e in question.envelopes if answered in (None, a2ui.surface_id_of(e))]
        try:
            if context.get("confirmed") is not False:
                if (question.response_schema or {}).get("minItems") != 0:
                    a2ui.require_choice(drawn, submission.action.name, context)
                a2ui.require_matches(drawn, submission.action.name, context)
            if question.response_schema:
                a2ui.answer_value(question.response_schema, context)
        except ValueError as error:
            raise Invalid(f"That does not answer the question: {error}") from None
        answer = {"name": submission.action.name, "context": context, "data": submission.data_model}
        return Reply(Choice.ANSWERED, content=answer)
    if submission.action.surface_id not in (None, *own_ids(surface)):
        raise Invalid("`action.surfaceId` names another surface. Reload it, and answer again.")
    if question:
        choice, result = elicitations.read_answer(question, context)
        return Reply(choice, content=result)
    if surface.kind is Kind.CLIENT_TOOL:
        return Reply(Choice.ANSWERED, content=_client_result(context).dump())
    if surface.kind is Kind.OUTCOME_UNKNOWN:
        outcome = parse_model(_Outcome, context)
        return Reply(Choice(outcome.selected[0]), outcome.reason or None)
    approval = parse_model(_Approval, context)
    if not approval.confirmed:
        return Reply(Choice.REJECTED, approval.reason or None)
    if needed := surface.consent_needed:
        raise Invalid(
            f"Only a consent at the server's provider settles this. Connect at {needed.url}",
            code="consent_required",
        )
    assert surface.card
    shown = surface.card.arguments
    approved = shown if approval.edited_args is None else approval.edited_args
    is_edit = canonical(approved) != canonical(shown)
    if approval.standing and (is_edit or not surface.can_stand):
        raise Invalid(
            "An approval stands only where every policy has `allowStanding`, and never for an edit "
            "or a call that a Cedar policy stopped. Approve this call alone.",
            code="standing_not_allowed",
        )
    return Reply(Choice.APPROVED, approval.reason or None, approved, is_edit, approval.standing)


def _client_result(context: JsonObject) -> ClientResult:
    sent = parse_model(_ClientAnswer, context)
    if "result" not in context and not sent.error:
        raise Invalid("Answer a call to your own tool with `result`, or with `error`.")
    text = sent.error or (sent.result if isinstance(sent.result, str) else compact(sent.result))
    if len(text) > MAX_RESULT_CHARACTERS and not sent.error:
        return ClientResult(text=text, too_large=True, message_id=sent.message_id)
    text = text[:MAX_RESULT_CHARACTERS]  # a long error is still an error
    return ClientResult(text=text, failed=bool(sent.error), message_id=sent.message_id)
