"""Who makes a call through `/api/calls`, and what that caller's user has written."""

from dataclasses import dataclass
from functools import partial

from orchestrator.domain.guardrails import Stage, approval_reasons, first_blocking
from orchestrator.domain.json import digest
from orchestrator.domain.messages import Message
from orchestrator.domain.runs import Protocol
from orchestrator.engine.calls import caller_calls
from orchestrator.engine.calls.tables import CallerSessionRun
from orchestrator.engine.commands import session_import
from orchestrator.engine.commands.agent_keys import authenticate_key, conversation_of
from orchestrator.engine.runs.lifecycle import new_root_run, new_session
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.turns.input_guardrails import WITHHELD, guardrails_on
from orchestrator.governance.guardrails.screener import Screened, Screener, audit
from orchestrator.governance.guardrails.tables import Guardrail
from orchestrator.governance.policy.snapshot import PolicyCache
from orchestrator.identity.tables import AgentKey, User
from orchestrator.infra.db.database import Database, Tx, lock_key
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


class UserMessages:
    """Stores each message as a record that follows the agent's retention like any run.

    Every call may repeat the latest message, which is stored once. An earlier one that comes again
    is stored again, since approvers are shown the latest.
    """

    def __init__(self, database: Database, policy_cache: PolicyCache, screener: Screener):
        self._database = database
        self._policy_cache = policy_cache
        self._screener = screener

    async def add(self, holder: KeyHolder, session: str, session_id: str | None, text: str) -> None:
        if not (holder.is_trusted and text):
            return
        key, conversation = holder.key, holder.conversation(session_id)
        run_id, message_digest = new_id(), digest([session, text])

        async def store(screened: Screened | None, tx: Tx) -> tuple[Run, list[Guardrail]] | None:
            """Returns the guardrails that must read the message first, if there are any."""
            await tx.guard(conversation)
            if same := await tx.find(CallerSessionRun, message_digest=message_digest):
                if not await caller_calls.has_later_message(tx, same):
                    return None
                await caller_calls.release_digest(tx, same)
            agent = await tx.get_one(Agent, (key.tenant_id, key.agent_id))
            kept = _as_screened(text, screened) if screened else text
            run = new_root_run(
                agent,
                Protocol.RECORD,
                key.user_id,
                key.user_id,
                id=run_id,
                input=kept,
                conversation=conversation,
            )
            if screened is None:
                snapshot = await self._policy_cache.current(tx, key.tenant_id)
                if guardrails := guardrails_on(Stage.INPUT, run, snapshot):
                    return run, guardrails
            hits = screened.hits if screened else []
            # If a guardrail could not read the message, sending it again is another try.
            once = None if any(hit.failure for hit in hits) else message_digest
            await caller_calls.add_to_session(tx, run, session, once)
            said = Message(id=new_id(), role="user", content=kept)
            session_import.store(tx, run, new_session(tx, run, {}, is_private=True), [said])
            audit(tx, run.scope, hits)
            return None

        if due := await self._database.step(partial(store, None), queue=session):
            run, guardrails = due
            screened = await self._screener.screen(guardrails, Stage.INPUT, run.origin, text)
            await self._database.step(partial(store, screened), queue=session)


def _as_screened(text: str, screened: Screened) -> str:
    """Returns the text to store. One that needs a review is withheld, as no run can wait for it."""
    if first_blocking(screened.hits) or approval_reasons(screened.hits):
        return WITHHELD
    return screened.redactions.get(text, text)
