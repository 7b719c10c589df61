"""Puts into a request's messages what a framework's model would otherwise not be told."""

from agentic_sdk.adapters._attachments import describe_file
from agentic_sdk.adapters._common import messages_before_run
from agentic_sdk.turns import AgentMessage, AgentTurnRequest, ContextEntry
from agentic_sdk.wire import JsonObject


def as_model_input(request: AgentTurnRequest) -> AgentTurnRequest:
    """Names the files that tools returned, and adds the page's context to the user's message."""
    messages = [
        m.model_copy(update={"content": _naming_files(m.content, m.parts), "parts": None})
        if m.role == "tool"
        else m
        for m in request.messages
    ]
    if request.page_context and (asked := len(messages_before_run(request))):
        messages[asked - 1] = _with_context(messages[asked - 1], request.page_context)
    results = [
        r.model_copy(update={"output": _naming_files(r.output, r.parts), "parts": None})
        for r in request.tool_results
    ]
    return request.model_copy(update={"messages": messages, "tool_results": results})


def _naming_files(text: str, parts: list[JsonObject] | None) -> str:
    notes = [
        f"[The tool also returned {describe_file(part)}, which cannot be shown to you.]"
        for part in parts or ()
        if part.get("type") != "text"
    ]
    return "\n".join(filter(None, [text, *notes]))


def _with_context(message: AgentMessage, entries: list[ContextEntry]) -> AgentMessage:
    """The user's browser wrote the context, so it does not belong in the instructions."""
    lines = ["Context from the user's page:", *(f"{e.description}: {e.value}" for e in entries)]
    parts = message.parts or [{"type": "text", "text": message.content}]
    return message.model_copy(
        update={"parts": [*parts, {"type": "text", "text": "\n".join(lines)}]}
    )
