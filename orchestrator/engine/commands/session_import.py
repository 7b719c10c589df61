"""Adds messages to a session without running an agent: imports, and a phase's last reply."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal

from pydantic import ConfigDict, Field, field_validator

from orchestrator.domain.errors import Conflict, Invalid, NotFound, Problem
from orchestrator.domain.json import JsonObject, digest
from orchestrator.domain.messages import Message, ToolCall, UserInput, dump_input
from orchestrator.domain.model import Id, Model, Name
from orchestrator.domain.principals import Principal
from orchestrator.domain.runs import Protocol, RunStatus
from orchestrator.engine.commands import session_choice
from orchestrator.engine.commands.session_choice import MAX_PHASES, OpenPhase
from orchestrator.engine.provisioning.importer import IfExists
from orchestrator.engine.runs import events, queries, stream, transcript
from orchestrator.engine.runs.lifecycle import new_root_run, new_session, store_record
from orchestrator.engine.runs.tables import Part, Run, Session
from orchestrator.identity.tables import User
from orchestrator.infra.audit import trail
from orchestrator.infra.db.database import Tx, lock_key
from orchestrator.infra.db.tables import new_id
from orchestrator.infra.resources.resource import find
from orchestrator.registry.agents.tables import Agent

MAX_MESSAGES = 10_000


class PastMessage(Model):
    model_config = ConfigDict(extra="ignore")

    role: Literal["user", "assistant", "tool", "system", "developer"]
    content: UserInput | None = None
    tool_calls: list[ToolCall] | None = Field(None, max_length=1000)
    tool_call_id: str | None = None

    @field_validator("content", mode="before")
    @classmethod
    def _empty_is_none(cls, content: object) -> object:
        return content or None

    def stored(self) -> Message:
        content = dump_input(self.content) if self.content else None
        return Message(id=new_id(), **dict(self) | {"content": content})


class PastSession(Model):
    id: Id
    agent_id: Name
    owner_id: Id | None = Field(None, description="The account. By default `userId`, or yours.")
    user_id: Name | None = None
    messages: list[PastMessage] = Field(min_length=1, max_length=MAX_MESSAGES)


class SessionImport(Model):
    sessions: list[PastSession] = Field(min_length=1, max_length=1000)
    dry_run: bool = False
    if_exists: IfExists = Field("version", description="`version` adds the messages that are new.")


class ImportedSession(Model):
    id: str
    action: Literal["created", "updated", "unchanged", "skipped"]


class KeptReply(Model):
    run_id: str = Field(max_length=128, pattern=r"^[\w-]+$")
    phases: list[OpenPhase] = Field([], max_length=MAX_PHASES)


async def import_sessions(tx: Tx, actor: Principal, wanted: SessionImport) -> list[ImportedSession]:
    """Imports sessions. Only administrators may, because guardrails do not check the messages."""
    actor.require(to="import sessions")
    if sum(len(past.messages) for past in wanted.sessions) > MAX_MESSAGES:
        raise Invalid(f"One import may have {MAX_MESSAGES:,} messages. Split it up.")
    # Lock in sorted order, or two imports could deadlock.
    for key in sorted({lock_key(actor.tenant_id, past.id) for past in wanted.sessions}):
        await tx.lock(key)
    imported = []
    for number, past in enumerate(wanted.sessions):
        try:
            action = await _import(tx, actor, past, wanted.if_exists)
        except Problem as problem:
            problem.place = ("sessions", number)
            raise
        imported.append(ImportedSession(id=past.id, action=action))
        if action in ("created", "updated"):
            _audit(tx, actor, {"id": past.id, "action": "imported"})
    return imported


async def keep_reply(tx: Tx, actor: Principal, session_id: str, kept: KeptReply) -> None:
    """Copies a completed run's reply into a session. This is safe to repeat."""
    source = await queries.get(tx, actor, kept.run_id)
    if source.owner_id != actor.id or source.status is not RunStatus.COMPLETED or not source.output:
        raise Invalid("Only the reply of a completed run of your own can be kept.")
    choice = session_choice.choose_session(session_id, kept.phases, "session", actor.id)
    if choice.session_id is None:
        return  # the enclosing phase's history is frozen
    agent = await tx.get(Agent, (source.tenant_id, source.agent_id))
    if agent is None:
        raise NotFound(f"The agent {source.agent_id!r} of that run has been deleted.")
    key = digest(["keep", source.id, choice.session_id])
    run = _new_record_run(agent, source.owner_id, source.user_id, choice.session_id, "")
    await tx.lock(run.conversation)
    if await queries.find_idempotency_key(tx, key):
        return
    session = await _idle_session(tx, run) or new_session(tx, run, {}, is_private=choice.is_private)
    queries.add_idempotency_key(tx, run, key)
    store(tx, run, session, [Message(id=new_id(), role="assistant", content=source.output)])
    _audit(tx, actor, {"id": session.id, "action": "extended", "runId": source.id})


async def _import(
    tx: Tx, actor: Principal, past: PastSession, if_exists: IfExists
) -> Literal["created", "updated", "unchanged", "skipped"]:
    if (agent := await find(tx, Agent, actor.tenant_id, past.agent_id)) is None:
        raise Invalid(f"There is no agent {past.agent_id!r}. Import it first.")
    messages = [message.stored() for message in past.messages]
    _require_paired(past.id, messages)
    owner_id = past.owner_id or actor.id
    if not past.owner_id and (user := await tx.get(User, (actor.tenant_id, past.user_id or ""))):
        owner_id = user.id
    user_id = past.user_id or owner_id
    if exists := await tx.get(Session, (actor.tenant_id, past.id)) is not None:
        if if_exists == "skip":
            return "skipped"
        if if_exists == "fail":
            raise Conflict(f"The session {past.id!r} exists. Skip it.", code="already_exists")
    session = await _idle_session(tx, _new_record_run(agent, owner_id, user_id, past.id, ""))
    held = await transcript.of_session(tx, actor.tenant_id, past.id) if session else []
    if any((a.role, a.text) != (b.role, b.text) for a, b in zip(held, messages, strict=False)):
        message = f"The session {past.id!r} holds other messages. Skip it, or choose another id."
        raise Conflict(message, code="already_exists")
    for exchange in _exchanges(messages[len(held) :]):
        said = exchange[0].content if exchange[0].role == "user" else None
        run = _new_record_run(agent, owner_id, user_id, past.id, said or "")
        session = session or new_session(tx, run, {})
        store(tx, run, session, exchange)
    return "created" if not exists else "updated" if len(messages) > len(held) else "unchanged"


def _require_paired(id: str, messages: Sequence[Message]) -> None:
    """Requires each tool call to be followed by its result, as models do."""
    waiting: list[str | None] = []
    for number, message in enumerate([*messages, None], 1):
        if message and message.role == "tool" and message.tool_call_id in waiting:
            waiting.remove(message.tool_call_id)
        elif waiting or (message and message.role == "tool"):
            raise Invalid(
                f"In the session {id!r}, a tool call and its result do not follow each other at "
                f"message {number}. Complete the pair, or remove it."
            )
        elif message:
            waiting = [call.id for call in message.tool_calls or ()]


def _exchanges(messages: Sequence[Message]) -> Iterator[Sequence[Message]]:
    starts = [n for n, message in enumerate(messages) if n == 0 or message.role == "user"]
    return (messages[start:end] for start, end in pairwise([*starts, len(messages)]))


def _new_record_run(
    agent: Agent, owner_id: str, user_id: str, session_id: str, input: str | list[JsonObject]
) -> Run:
    return new_root_run(
        agent, Protocol.RECORD, owner_id, user_id, session_id=session_id, input=input
    )


async def _idle_session(tx: Tx, run: Run) -> Session | None:
    if (session := await session_choice.find_own_session(tx, run, run.session_id)) is None:
        return None
    if await queries.live(tx, run.conversation):
        message = f"The session {session.id!r} is busy. Wait for its run to end."
        raise Conflict(message, code="session_busy")
    await session_choice.require_same_retention(tx, run, session)
    return session


def store(tx: Tx, run: Run, session: Session, messages: Sequence[Message]) -> None:
    replies = [message for message in messages if message.role == "assistant" and message.text]
    store_record(tx, run, session, replies[-1].text if replies else "")
    for position, message in enumerate(messages):
        transcript.add(tx, run, int(message.role != "user"), Part.MESSAGES, message, position)
    said = (event for reply in replies for event in events.text_message(reply))
    stream.append(tx, run, events.run_started(run), *said, events.run_ended(run, run.output))


def _audit(tx: Tx, actor: Principal, data: JsonObject) -> None:
    trail.record_change(tx, actor.tenant_id, actor.id, {"resource": "sessions", **data})
