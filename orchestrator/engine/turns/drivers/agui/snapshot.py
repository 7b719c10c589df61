"""Extracts from a MESSAGES_SNAPSHOT the messages that were neither stored nor streamed.

A snapshot repeats the conversation, with our ids or other ones, and may reuse ids. It is therefore
compared piece by piece (a text, a call or a result), and each known piece cancels one occurrence in
the snapshot.
"""

from collections import Counter, defaultdict, deque

from orchestrator.domain.json import JsonObject, as_text, well_formed_text
from orchestrator.domain.messages import EVENT_FAMILIES, Message
from orchestrator.engine.turns.drivers.agui import wire
from orchestrator.engine.turns.drivers.agui.message_builder import DraftMessage, MessageBuilder
from orchestrator.engine.turns.drivers.agui.request import agents_id

Piece = tuple[str, str]


def merge(snapshot: list[JsonObject], history: list[Message], builder: MessageBuilder) -> None:
    start, since = _latest_shared_input(snapshot, history)
    recent = Counter(piece for message in history[since:] for piece in _pieces(message.dump()))
    positions = {agents_id(message): n for n, message in enumerate(history)}
    if start and wire.identifier(snapshot[start - 1], "id") not in positions:
        positions.clear()  # The agent assigns its own message ids, so a matching id proves nothing.
    for message in snapshot[:start]:
        positions.pop(wire.identifier(message, "id"), None)
    merger = _Merger(builder)
    for message in snapshot[start:]:
        if message.get("role") not in ("assistant", "reasoning", "tool"):
            continue
        pieces = _pieces(message)
        position = positions.pop(wire.identifier(message, "id"), None)
        if position is not None:
            known = _pieces(history[position].dump())
            is_recent = position >= since
            if known == pieces or (start and is_recent):
                recent.subtract(known if is_recent else [])
                continue
        new = {piece for piece in pieces if recent[piece] <= 0}
        recent.subtract(set(pieces) - new)
        merger.add(message, new)


def _latest_shared_input(snapshot: list[JsonObject], history: list[Message]) -> tuple[int, int]:
    """Returns the index in each list just after the last user message that both contain."""
    ours = [(n, message) for n, message in enumerate(history, 1) if message.role == "user"]
    theirs = [(n, each) for n, each in enumerate(snapshot, 1) if each.get("role") == "user"]
    by_id = {message.id: n for n, message in ours}
    by_text = {message.text.strip(): n for n, message in ours}
    for n, message in reversed(theirs):
        if since := by_id.get(wire.identifier(message, "id")):
            return n, since
    for n, message in reversed(theirs):
        if since := by_text.get(_text(message).strip()):
            return n, since
    last_input = ours[-1][0] if ours else 0
    # The agent may have reworded its input. A snapshot with no user message holds only the reply.
    return (theirs[-1][0] if theirs else 0), last_input


def _text(message: JsonObject) -> str:
    content = message.get("content")
    if isinstance(content, list):
        parts = (part.get("text") for part in content if isinstance(part, dict))
        content = "\n".join(part for part in parts if isinstance(part, str))
    return well_formed_text(content) if isinstance(content, str) else ""


def _pieces(message: JsonObject) -> list[Piece]:
    if message["role"] == "tool":
        return [("result", wire.identifier(message, "toolCallId"))]
    calls = [("call", wire.required(call, "id")) for call in wire.objects(message, "toolCalls")]
    text = _text(message).strip()
    return [(message["role"], text), *calls] if text else calls


class _Merger:
    """Merges the snapshot's new pieces with the messages that were streamed."""

    def __init__(self, builder: MessageBuilder) -> None:
        self._builder = builder
        self._by_id = dict(builder.by_agents_id)
        self._by_text: dict[Piece, deque[DraftMessage]] = defaultdict(deque)
        for draft in builder.drafts:
            if draft.role in EVENT_FAMILIES and draft.deltas:
                self._by_text[draft.role, draft.text.strip()].append(draft)
        self._streamed = set(builder.drafts)
        self._answerable = {*builder.pending_calls, *builder.late_results}
        self._unplaced: list[DraftMessage] = []

    def add(self, message: JsonObject, new: set[Piece]) -> None:
        id = wire.identifier(message, "id")
        if message["role"] != "tool":
            draft = self._add_reply(id, message, new) if new else None
        elif new and wire.identifier(message, "toolCallId") in self._answerable:
            draft = self._builder.add_result(id, message)
        else:
            draft = None
        if draft is None:
            return
        self._builder.add_alias(draft, id)
        if draft not in self._streamed:
            self._unplaced.append(draft)
        elif draft.role != "tool":
            for earlier in self._unplaced:
                earlier.rank = draft.rank - 0.5
            self._unplaced.clear()

    def _add_reply(self, id: str, message: JsonObject, new: set[Piece]) -> DraftMessage:
        builder, role, text = self._builder, message["role"], _text(message)
        listed = wire.objects(message, "toolCalls") if role == "assistant" else []
        calls = {wire.required(call, "id"): call for call in listed}
        calls = {id: call for id, call in calls.items() if ("call", id) in new}
        same_text = self._by_text[role, text.strip()]
        twin = same_text.popleft() if same_text else None
        parents = (builder.calls[id].parent for id in calls if id in builder.calls)
        draft = twin or self._by_id.pop((role, id), None) or next(parents, None)
        draft = draft or builder.start_message(role, id, message)
        if (role, text.strip()) in new and not draft.deltas:
            builder.write(draft, text)
            builder.end(draft)
        if not draft.encrypted_value:
            builder.set_encrypted_value(draft, message)
        for call_id, call in calls.items():
            self._answerable.add(call_id)
            if call_id not in builder.calls:
                self._declare(draft, call_id, call)
        return draft

    def _declare(self, draft: DraftMessage, id: str, call: JsonObject) -> None:
        function = wire.mapping(call, "function")
        arguments = wire.storable(function.get("arguments") or "", "a tool call")
        builder = self._builder
        builder.start_call(draft, id, wire.required(function, "name", wire.MAX_NAME_LENGTH))
        builder.add_arguments(id, as_text(arguments))
        builder.set_encrypted_value(builder.calls[id], call)
