"""Which of a task's surfaces a message answers. The resolver decides whether it counts."""

from collections.abc import Sequence

from a2a.utils.errors import InvalidParamsError, UnsupportedOperationError

from orchestrator.api.a2a.incoming import Incoming
from orchestrator.domain.json import JsonObject
from orchestrator.domain.messages import Message
from orchestrator.domain.model import parsed
from orchestrator.engine.surfaces import a2ui
from orchestrator.engine.surfaces.submissions import Submission, drawn_ids, own_ids
from orchestrator.engine.surfaces.tables import Kind, Surface

_MESSAGE_ID, _TEXT = "messageId", "text"
"""These keys are stored with the answer to an agent's question."""


def submissions(said: Incoming, surfaces: Sequence[Surface]) -> list[tuple[str, Submission]]:
    """Matches a message to the surfaces it answers. The resolver decides whether it counts.

    `surfaces` includes the run tree's answered surfaces, so that a repeated message finds the one
    it answered before.
    """
    answered = [s for s in surfaces if (s.response or {}).get(_MESSAGE_ID) == said.id]
    pending = [s for s in surfaces if s.is_pending]
    found = []
    for action in said.actions or (None,):
        if action is None:
            fitting = _asking_text(answered or pending) if said.text is not None else []
        else:
            named = action.get("surfaceId")
            fitting = [s for s in surfaces if named in own_ids(s)]
            fitting = fitting or _drawn_as(named, answered) or _drawn_as(named, pending)
        surface = _only(fitting, pending)
        pressed = (action or {}).get("surfaceId")
        shown = pressed if pressed in drawn_ids(surface) else _drawn_id(surface)
        body = {
            "action": action or {"name": a2ui.SUBMIT, "context": {"value": said.text}},
            "dataModel": said.data_models.get(shown or surface.id),
            _MESSAGE_ID: said.id,
            **({} if action else {_TEXT: said.text}),
        }
        found.append((surface.id, parsed(Submission, body)))
    return found


def as_sent(surface: Surface, message: Message) -> Message:
    """Restores the id and text that the client sent, in place of the transcript's description."""
    kept = surface.response or {}
    given = {"id": kept.get(_MESSAGE_ID), "content": kept.get(_TEXT)}
    return message.model_copy(update={k: v for k, v in given.items() if isinstance(v, str)})


def _only(fitting: list[Surface], pending: list[Surface]) -> Surface:
    if len(fitting) == 1:
        return fitting[0]
    if not pending:
        raise UnsupportedOperationError(
            "The task is not waiting for an answer. Leave out `taskId` to start another."
        )
    raise InvalidParamsError(
        "Answer with an A2UI action whose `surfaceId` is "
        f"{' or '.join(surface.id for surface in pending)}. "
        "Plain text answers only an agent's question for text, and only if there is one."
    )


def _envelopes(surface: Surface) -> list[JsonObject]:
    return surface.question.envelopes if surface.kind is Kind.AGENT and surface.question else []


def _drawn_id(surface: Surface) -> str | None:
    """Returns the id that the agent gave its A2UI surface. Later questions may reuse that id."""
    return next(map(a2ui.surface_id_of, _envelopes(surface)), None)


def _drawn_as(id: object, surfaces: list[Surface]) -> list[Surface]:
    return [s for s in surfaces if id in drawn_ids(s)]


def _asking_text(surfaces: list[Surface]) -> list[Surface]:
    return [
        surface
        for surface in surfaces
        if (question := surface.question)
        and question.tool_call_id is None
        and _envelopes(surface) == a2ui.text_input(_drawn_id(surface) or "", question.prompt)
    ]
