"""The API's view of the calls of a run and its descendants, with their arguments and results."""

import json
from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from typing import Any, Literal, TypeAlias

from sqlalchemy import ColumnElement, Select, Text, and_, case, cast, func, select, type_coerce
from sqlalchemy.orm import InstrumentedAttribute, defer, raiseload

from orchestrator.domain.calls import CallError, CallStatus
from orchestrator.domain.errors import Forbidden, NotFound
from orchestrator.domain.json import Json, JsonObject, parse_exact
from orchestrator.domain.messages import Message
from orchestrator.domain.model import Model
from orchestrator.engine.artifacts.service import Artifacts
from orchestrator.engine.calls import large_results
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.calls.tool_names import WITHHELD_NAME, names_a_tool
from orchestrator.engine.runs import queries
from orchestrator.engine.runs.access import RunAccess
from orchestrator.engine.runs.tables import Part, Run, TranscriptEntry
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.paging import Paging, cursor_at, position_of

MAX_INLINE_BYTES = 16_000
PIECE_CHARACTERS = 100_000

ContentName: TypeAlias = Literal["arguments", "declaredArguments", "result"]


class ContentPiece(Model):
    """Arguments are JSON text, because a browser that parses a large number rounds it."""

    text: str
    next_offset: int | None = None
    """Where the rest begins. A list leaves large content out, and gives 0."""


class RunCall(Model):
    id: str
    run_id: str
    agent_id: str
    tool: str
    status: CallStatus
    error: CallError | None
    attempts: int
    created_at: datetime
    settled_at: datetime | None
    edited: bool
    edited_by: str | None = None
    arguments: ContentPiece | None = None
    declared_arguments: ContentPiece | None = None
    """What the agent wrote, if an approver edited it or it could not be read."""
    result: ContentPiece | None = None
    """What the agent received: the result, or the error's text. Null until the call settles."""


class RunCalls(Model):
    items: list[RunCall]
    next_cursor: str | None
    content_withheld: bool
    erased_runs: int
    """How many of these runs were erased. Their calls are gone."""


_LEFT_OUT = ContentPiece(text="", next_offset=0)


async def page(tx: Tx, access: RunAccess, top: Run, paging: Paging) -> RunCalls:
    tree = and_(queries.in_subtree(top), access.listed)
    skipped = position_of(paging.cursor) if paging.cursor else 0
    query = (
        select(Call, Run.agent_id, names_a_tool(top.tenant_id))
        .join(Run, Run.id == Call.run_id)
        .where(tree)
        .options(defer(Call.arguments), raiseload(Call.guardrails), raiseload(Call.elicitation))
        .order_by(Call.created_at, Run.seq, Call.segment, Call.position)
    )
    rows = list(await tx.execute(query.offset(skipped).limit(paging.limit + 1)))
    shown, may_read = rows[: paging.limit], access.may_read(top)
    contents = await _contents(tx, [call for call, _, _ in shown]) if may_read else {}
    erased = select(func.count(Run.id)).where(tree, Run.erased.is_not(None))
    return RunCalls(
        items=[
            RunCall(
                id=call.id,
                run_id=call.run_id,
                agent_id=agent_id,
                tool=call.tool_name if may_read or is_tool else WITHHELD_NAME,
                status=call.status,
                error=call.error,
                attempts=call.attempt,
                created_at=call.created_at,
                settled_at=call.settled_at,
                edited=call.edit is not None,
                **contents.get(call.id, {}),
            )
            for call, agent_id, is_tool in shown
        ],
        next_cursor=cursor_at(skipped + paging.limit) if len(rows) > len(shown) else None,
        content_withheld=not may_read,
        erased_runs=await tx.scalar(erased) or 0,
    )


async def content(
    tx: Tx, access: RunAccess, top: Run, call_id: str, name: ContentName
) -> str | Message:
    if not access.may_read(top):
        raise Forbidden("Only whoever started a run, auditors and administrators read its content.")
    in_tree = select(Call).join(Run, Run.id == Call.run_id).where(queries.in_subtree(top))
    if (call := await tx.scalar(in_tree.where(Call.id == call_id))) is None:
        raise NotFound(f"The run has no call with the id {call_id!r}. It may have been erased.")
    text: str | Message | None = _pretty(call.arguments)
    if name == "declaredArguments":
        text = await _declared(tx, call)
    elif name == "result":
        results = await tx.scalars(_results([call.id], TranscriptEntry.message))
        text = next((m for m in results if m.tool_call_id == call.declared_id), None)
    if text is None:
        raise NotFound(f"The call has no `{name}`.")
    return text


async def piece(artifacts: Artifacts, top: Run, text: str | Message, offset: int) -> ContentPiece:
    if isinstance(text, Message):
        text = _said(await large_results.restore(artifacts, top.origin, text))
    end = offset + PIECE_CHARACTERS
    return ContentPiece(text=text[offset:end], next_offset=end if end < len(text) else None)


async def _contents(tx: Tx, calls: list[Call]) -> dict[str, dict[str, Any]]:
    ids = [call.id for call in calls]
    small = select(Call.id, _if_small(Call.arguments)).where(Call.id.in_(ids))
    arguments = dict((await tx.execute(small)).tuples().all())
    results: dict[str, list[Message | None]] = defaultdict(list)
    for id, message in await tx.execute(_results(ids, Call.id, _if_small(TranscriptEntry.message))):
        results[id].append(message)

    contents: dict[str, dict[str, Any]] = {}
    for call in calls:
        given = arguments.get(call.id)
        content = contents[call.id] = {}
        if not call.unreadable:
            content["arguments"] = _LEFT_OUT if given is None else _inline(_pretty(given))
        if call.edit:
            content["edited_by"] = call.edit.editor_id
        if (call.edit or call.unreadable) and (declared := await _declared(tx, call)) is not None:
            content["declared_arguments"] = _inline(declared)
        if call.settled_at:
            own = (m for m in results[call.id] if m and m.tool_call_id == call.declared_id)
            whole = (message for message in own if not large_results.lacks_text(message))
            content["result"] = next((_inline(_said(message)) for message in whole), _LEFT_OUT)
    return contents


def _if_small(column: InstrumentedAttribute[Any]) -> ColumnElement[Any]:
    """The stored size is known without reading the value, but it may be compressed."""
    is_small = and_(
        func.pg_column_size(column) <= MAX_INLINE_BYTES,
        func.octet_length(cast(column, Text)) <= MAX_INLINE_BYTES,
    )
    return type_coerce(case((is_small, column)), column.type)


def _inline(text: str) -> ContentPiece:
    return ContentPiece(text=text) if len(text) <= MAX_INLINE_BYTES else _LEFT_OUT


def _messages(call_ids: list[str], part: Part, *columns: Any) -> Select[Any, Any]:
    """Selects from the given part of each call's segment."""
    entry = TranscriptEntry
    in_segment = and_(
        entry.tenant_id == Run.tenant_id,
        entry.session_id == Run.session_id,
        entry.run_number == Run.number,
        entry.segment == Call.segment,
        entry.part == part,
    )
    calls = select(*columns).select_from(Call).join(Run, Run.id == Call.run_id)
    return calls.join(entry, in_segment).where(Call.id.in_(call_ids))


def _results(call_ids: list[str], *columns: Any) -> Select[Any, Any]:
    """The results of calls that the agent ran itself may share a position with these."""
    in_segments = _messages(call_ids, Part.RESULTS, *columns)
    return in_segments.where(TranscriptEntry.position == Call.position)


async def _declared(tx: Tx, call: Call) -> str | None:
    for message in await tx.scalars(_messages([call.id], Part.MESSAGES, TranscriptEntry.message)):
        for declared in message.tool_calls or ():
            if declared.id == call.declared_id:
                text: str = declared.function.arguments
                with suppress(ValueError):
                    return _pretty(parse_exact(text))
                return text
    return None


def _said(message: Message) -> str:
    if message.error:
        return message.error.partition(": ")[2]
    content = message.content
    text = "\n".join(map(_part, content)) if isinstance(content, list) else message.text
    structured = (message.metadata or {}).get("structuredContent")
    if structured is None or _repeats(text, structured):
        return text
    return f"{text}\n\n{_pretty(structured)}"


def _repeats(text: str, structured: Json) -> bool:
    """Most servers send one value twice, as text and as structured content."""
    value: Json = text
    with suppress(ValueError):
        value = json.loads(text)
    return structured in (value, {"result": value}, {"result": text})


def _part(part: JsonObject) -> str:
    if part["type"] == "text":
        return str(part["text"])
    return f"[{part['type']}: {part.get('source', {}).get('mimeType')}]"


def _pretty(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)
