"""Builds the request for an agent's next segment: history, tools, address and credentials."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from orchestrator.domain.runs import Protocol
from orchestrator.domain.segments import (
    AgentFault,
    Answer,
    Driver,
    EmitEvent,
    OfferedTool,
    Segment,
    SegmentRequest,
    TranscriptPosition,
)
from orchestrator.engine.artifacts.errors import StorageUnavailable
from orchestrator.engine.artifacts.service import Artifacts
from orchestrator.engine.calls import large_results
from orchestrator.engine.delegation.tokens import DelegationTokens
from orchestrator.engine.memory import summaries, window
from orchestrator.engine.memory.metered_models import MeteredModels
from orchestrator.engine.runs import transcript
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces.tables import Surface
from orchestrator.governance.policy.snapshot import PolicyCache, PolicySnapshot
from orchestrator.infra.clients.models import Models
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.keyring import Keyring
from orchestrator.registry.agents.tables import Agent, AgentVersion, Container
from orchestrator.registry.credentials.errors import NoCredential, VaultUnavailable
from orchestrator.registry.credentials.resolver import CredentialResolver
from orchestrator.registry.credentials.secrets import Secrets

PLATFORM_TOKEN_HEADER = "X-Platform-Token"
_PLATFORM_TOKEN_SECONDS = 300


class RequestBuilder:
    def __init__(self, keyring: Keyring, public_url: str, artifacts: Artifacts):
        self._artifacts = artifacts
        self._keyring = keyring
        self._tokens = DelegationTokens(keyring)
        self._public_url = public_url

    async def for_next_segment(
        self, tx: Tx, run: Run, snapshot: PolicySnapshot, answered: Sequence[Surface]
    ) -> SegmentRequest:
        tools = snapshot.offered_to(run.chain)
        url, headers = await self.address(tx, run, tools, snapshot.agents.get(run.agent_id))
        size = snapshot.memory.of(run.agent_id).window_messages
        # Only a model reads history. A flow would load it again after each of its steps.
        is_flow = run.protocol is Protocol.MANIFEST and run.turn.awaits_children
        messages, cut = ([], None) if is_flow else await window.read(tx, run, size)
        if run.earlier and not is_flow and (not run.assignment or run.assignment.shows == "all"):
            messages = await transcript.with_earlier_history(tx, run, messages, size)
        has_summary = size is not None and snapshot.memory.of(run.chain[0]).summary_model
        if has_summary and (summary := await summaries.handed_over(tx, run)):
            messages = [summaries.as_message(summary.content), *messages]
        return SegmentRequest(
            run_id=run.id,
            session_id=run.session_id,
            number=run.turn.segment + 1,
            url=url,
            headers=headers,
            messages=messages,
            cut=cut,
            state=run.turn.state,
            tools=[*tools, *snapshot.usable_client_tools(run.client_tools)],
            answers=[Answer(s.question, s.response) for s in answered if s.question and s.response],
            skills=snapshot.skills.get(run.agent_id, ()),
            page=run.turn.page,
        )

    async def with_whole_results(self, run: Run, request: SegmentRequest) -> SegmentRequest:
        """Puts back the results that are kept as artifacts. Call it outside a transaction."""
        try:
            whole = await large_results.restore_all(self._artifacts, run.origin, request.messages)
        except StorageUnavailable as away:
            raise AgentFault("agent_unreachable", away.detail) from None
        return replace(request, messages=whole)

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


@dataclass(frozen=True)
class AgentHeaders:
    """Fills in the credentials that an agent's headers refer to, just before a request is sent."""

    database: Database
    credential_resolver: CredentialResolver

    @asynccontextmanager
    async def with_credentials(
        self, run_id: str, headers: dict[str, str]
    ) -> AsyncIterator[dict[str, str]]:
        """Yields the headers with credentials filled in, and scrubs them from any AgentFault."""
        templates = {name: text for name, text in headers.items() if "{{" in text}
        if not templates:
            yield headers
            return
        async with self.database.reading() as tx:
            secrets = Secrets(self.credential_resolver, await tx.get_one(Run, run_id))
        try:
            yield headers | await secrets.headers(templates)
        except VaultUnavailable as away:
            raise AgentFault("agent_unreachable", away.detail) from None
        except NoCredential as missing:
            raise AgentFault("agent_auth_required", missing.detail) from None
        except AgentFault as fault:
            raise fault.with_message(secrets.scrubber.text(fault.message)) from None


@dataclass(frozen=True)
class WithCredentials:
    """Wraps a driver, filling in the credentials of each request."""

    headers: AgentHeaders
    driver: Driver

    async def next_segment(self, request: SegmentRequest, show: EmitEvent) -> Segment:
        async with self.headers.with_credentials(request.run_id, request.headers) as headers:
            return await self.driver.next_segment(replace(request, headers=headers), show)


@dataclass(frozen=True)
class Summariser:
    """Replaces the messages that have left the memory window with a summary."""

    database: Database
    policy_cache: PolicyCache
    models: Models
    credential_resolver: CredentialResolver

    async def add_summary(self, request: SegmentRequest) -> SegmentRequest:
        if request.cut and (summary := await self._summary(request, request.cut)):
            return replace(request, messages=[summaries.as_message(summary), *request.messages])
        return request

    async def _summary(self, request: SegmentRequest, cut: TranscriptPosition) -> str | None:
        async with self.database.reading() as tx:
            run = await tx.get_one(Run, request.run_id)
            snapshot = await self.policy_cache.current(tx, run.tenant_id)
            if (model := snapshot.memory.of(run.agent_id).summary_model) is None:
                return None
            known = await summaries.find_summary(tx, run)
        if request.number > 1 or run.turn.faults:  # the window moves only between runs
            return known.content if known else None
        secrets = Secrets(self.credential_resolver, run)
        use = MeteredModels(self.database, self.models, run.id, secrets, snapshot.prices)
        return await summaries.update_summary(run, known, cut, model, use)


@dataclass(frozen=True)
class WithSummary:
    """Wraps a driver, adding the summary to each request."""

    summariser: Summariser
    driver: Driver

    async def next_segment(self, request: SegmentRequest, show: EmitEvent) -> Segment:
        return await self.driver.next_segment(await self.summariser.add_summary(request), show)
