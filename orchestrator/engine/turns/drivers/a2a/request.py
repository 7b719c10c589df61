"""Builds the message that starts an A2A task or resumes it after a pause."""

from orchestrator.domain.json import JsonObject, compact
from orchestrator.domain.messages import Message
from orchestrator.domain.segments import Answer, SegmentRequest
from orchestrator.engine.delegation.sends import RemoteTaskState
from orchestrator.engine.surfaces import a2ui
from orchestrator.engine.turns.drivers.agui.request import to_wire_message
from orchestrator.engine.turns.drivers.metadata import GOVERNANCE


def message_id(request: SegmentRequest) -> str:
    return f"{request.run_id}-{request.number}"


def build_message(
    request: SegmentRequest, standing: RemoteTaskState, mcp_url: str, *, with_history: bool
) -> JsonObject:
    governance: JsonObject = {
        "mcpUrl": mcp_url,
        "runId": request.run_id,
        "sessionId": request.session_id,
        "state": compact(request.state),
    }
    if request.skills:
        governance["skills"] = [skill.dump() for skill in request.skills]
    if standing.pause is None:
        own = max(n for n, message in enumerate(request.messages) if message.role == "user")
        parts = _as_parts(request.messages[own])
        if with_history:
            governance["history"] = compact([to_wire_message(m) for m in request.messages[:own]])
        if (page := request.page) and page.context:
            # Many agents refuse a data part, and all read text.
            marker = {GOVERNANCE: {"pageContext": True}}
            parts.append({"text": page.context_text, "metadata": marker})
        if page and page.props:
            governance["forwardedProps"] = compact(page.props)
    elif request.answers:
        (answer,) = request.answers
        parts = [{"text": _as_text(answer)}, _as_action(answer)]
        governance["hitlResponse"] = compact(answer.response)
    else:
        parts = [{"text": "Your tool calls have settled."}]
    if standing.pause and standing.pause.continuation is not None:
        governance["continuation"] = standing.pause.continuation
    ids = {"taskId": standing.task_id, "contextId": standing.context_id}
    return {
        "messageId": message_id(request),
        "role": "ROLE_USER",
        "parts": parts,
        "metadata": {GOVERNANCE: governance},
        "extensions": [GOVERNANCE],
        **{name: id for name, id in ids.items() if id},
    }


def _as_parts(message: Message) -> list[JsonObject]:
    """The text comes first, as one part, since many agents read no other."""
    content = message.content if isinstance(message.content, list) else []
    files = [_as_file(part) for part in content if part["type"] != "text"]
    return [{"text": message.text}, *files] if message.text or not files else files


def _as_file(part: JsonObject) -> JsonObject:
    source = part["source"]
    file = {
        "raw" if source["type"] == "data" else "url": source["value"],
        "mediaType": source.get("mimeType"),
        "filename": part.get("metadata", {}).get("filename"),
    }
    return {key: value for key, value in file.items() if isinstance(value, str)}


def _as_text(answer: Answer) -> str:
    context = answer.response["action"].get("context") or {}
    match list(context.values()):
        case [str(typed)] if typed and answer.question.reply_to.get("askedInText"):
            return typed
    return a2ui.describe_answer(answer.question.envelopes, context)


def _as_action(answer: Answer) -> JsonObject:
    """Builds the A2UI action, filling in required fields that our API lets a client omit."""
    given = answer.response["action"]
    drawn = a2ui.ids_with_buttons(answer.question.envelopes)
    action = {
        "name": given["name"],
        "surfaceId": given["surfaceId"] if given.get("surfaceId") in drawn else drawn[0],
        "sourceComponentId": given.get("sourceComponentId") or "root",
        "timestamp": answer.response["respondedAt"],
        "context": given.get("context") or {},
    }
    return {
        "data": {"version": "v0.9", "action": action},
        "metadata": {"mimeType": a2ui.MEDIA_TYPE},
    }
