"""Who makes a call through `/api/calls`, and what that caller's user has written."""

from dataclasses import dataclass

from orchestrator.domain.json import digest
from orchestrator.domain.messages import Message
from orchestrator.domain.runs import Protocol
from orchestrator.engine.calls import caller_calls
from orchestrator.engine.calls.tables import CallerSessionRun
from orchestrator.engine.commands import session_import
from orchestrator.engine.commands.single_call_runs import authenticate_key, conversation_of
from orchestrator.engine.runs.lifecycle import new_root_run, new_session
from orchestrator.identity.tables import AgentKey, User
from orchestrator.infra.db.database import Tx, lock_key
from orchestrator.infra.db.tables import new_id
from orchestrator.registry.agents.tables import Agent


@dataclass(frozen=True)
class KeyHolder:
    key: AgentKey
    scope: str
    """Stands for the key's agent and user. A new key keeps it, and a reused id does not."""
    is_trusted: bool
    """What it says that the user wrote counts as the user's."""

    def own(self, *names: object) -> str:
        """Returns a digest of the names that no other agent or user can arrive at."""
        return digest([self.scope, *names])

    def session(self, session_id: str) -> str:
        return self.own("session", session_id)

    def conversation(self, session_id: str | None) -> int:
        return lock_key(self.session(session_id)) if session_id else conversation_of(self.key)


async def authenticate(tx: Tx, secret: str) -> KeyHolder:
    key = await authenticate_key(tx, secret)
    agent = await tx.get_one(Agent, (key.tenant_id, key.agent_id))
    user = await tx.get_one(User, (key.tenant_id, key.user_id))
    who = [(row.id, row.created_at.timestamp()) for row in (agent, user)]
    return KeyHolder(key, digest([key.tenant_id, who]), agent.spec.trust_user_message)


async def add_user_message(
    holder: KeyHolder, session: str, conversation: int, text: str, tx: Tx
) -> None:
    """Stores the message once, as a record that follows the agent's retention like any run."""
    key, message_digest = holder.key, digest([session, text])
    await tx.guard(conversation)
    if await tx.find(CallerSessionRun, message_digest=message_digest):
        return
    agent = await tx.get_one(Agent, (key.tenant_id, key.agent_id))
    run = new_root_run(
        agent, Protocol.RECORD, key.user_id, key.user_id, input=text, conversation=conversation
    )
    await caller_calls.add_to_session(tx, run, session, message_digest)
    said = Message(id=new_id(), role="user", content=text)
    session_import.store(tx, run, new_session(tx, run, {}, is_private=True), [said])
