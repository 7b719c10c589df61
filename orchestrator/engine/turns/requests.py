"""Builds the request for an agent's next segment: history, tools, address and credentials."""

import time
from collections.abc import Sequence

from orchestrator.domain.runs import Protocol
from orchestrator.domain.segments import Answer, OfferedTool, SegmentRequest
from orchestrator.engine.delegation.tokens import DelegationTokens
from orchestrator.engine.memory import window
from orchestrator.engine.runs import transcript
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces.tables import Surface
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.infra.db.database import Tx
from orchestrator.infra.keyring import Keyring
from orchestrator.registry.agents.tables import Agent, AgentVersion, Container

PLATFORM_TOKEN_HEADER = "X-Platform-Token"
_PLATFORM_TOKEN_SECONDS = 300


class Requests:
    def __init__(self, keyring: Keyring, public_url: str):
        self._keyring = keyring
        self._tokens = DelegationTokens(keyring)
        self._public_url = public_url

    async def for_next_segment(
        self, tx: Tx, run: Run, snapshot: PolicySnapshot, answered: Sequence[Surface]
    ) -> SegmentRequest:
        tools = snapshot.offered_to(run.chain)
        url, headers = await self.address(tx, run, tools, snapshot.agents.get(run.agent_id))
        size = snapshot.memory.of(run.agent_id).window_messages
        messages, cut = await window.read(tx, run, size)
        if run.earlier:
            messages = await transcript.with_earlier_history(tx, run, messages, size)
        return SegmentRequest(
            run_id=run.id,
            session_id=run.session_id,
            number=run.turn.segment + 1,
            url=url,
            headers=headers,
            messages=messages,
            cut=cut,
            state=run.turn.state,
            tools=[*tools, *snapshot.unshadowed(run.client_tools)],
            answers=[Answer(s.question, s.response) for s in answered if s.question and s.response],
            skills=snapshot.skills.get(run.agent_id, ()),
        )

    async def address(
        self, tx: Tx, run: Run, tools: Sequence[OfferedTool], current: Agent | None = None
    ) -> tuple[str, dict[str, str]]:
        """Returns the URL and the headers with which to call the run's agent."""
        if run.protocol is Protocol.MANIFEST:
            return "", {}
        agent: Agent | AgentVersion | None = current
        if agent is None or agent.version != run.agent_version:
            agent = await tx.get_one(AgentVersion, (run.tenant_id, run.agent_id, run.agent_version))
        is_remote = run.protocol is Protocol.A2A
        url = (agent.spec.a2a_url if is_remote else agent.spec.ag_ui_url) or ""
        if agent.spec.container:
            running = await tx.get(Container, (run.tenant_id, run.agent_id, run.agent_version))
            url = (running and running.url) or ""
        return url, {
            **self._keyring.unseal(agent.secrets).get("headers", {}),
            **(self._tokens.headers(run, tools) if is_remote else {}),
            PLATFORM_TOKEN_HEADER: self._platform_token(run, url),
        }

    def _platform_token(self, run: Run, url: str) -> str:
        """Signs a token that proves to the agent who is calling. It grants no access to our API."""
        issued = int(time.time())
        claims = {
            "iss": self._public_url,
            "aud": [run.agent_id, url],
            "sub": run.user_id,
            "account": run.owner_id,
            "tenant": run.tenant_id,
            "run": run.id,
            "iat": issued,
            "exp": issued + _PLATFORM_TOKEN_SECONDS,
        }
        return self._keyring.sign(claims, kind="JWT")
