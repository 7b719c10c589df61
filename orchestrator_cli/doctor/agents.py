"""Checks that an agent can be reached, without starting a run."""

from dataclasses import dataclass

import httpx

from orchestrator.domain.segments import AgentFault
from orchestrator.engine.turns.drivers.a2a.cards import AgentCards
from orchestrator.engine.turns.drivers.agui import errors
from orchestrator.infra.clients.address_guard import find_address_refusal, public_only
from orchestrator.infra.clients.mcp.http_responses import describe
from orchestrator.infra.keyring import Keyring
from orchestrator.registry.agents import address_review
from orchestrator.registry.agents.tables import Agent
from orchestrator.registry.credentials.secrets import Secrets
from orchestrator_cli.doctor.credentials import HeldByOthers, hide
from orchestrator_cli.doctor.findings import (
    Status,
    Verdict,
    note,
    ok,
    sentence,
    wrong,
    wrong_from_message,
)

REMEDY = "Check that the agent runs, and that its address can be reached from here."
_ALLOW_IT = "Change its address, or ORCHESTRATOR_OUTBOUND_ALLOW and ORCHESTRATOR_OUTBOUND_DENY."


@dataclass(frozen=True)
class AgentChecks:
    http: httpx.AsyncClient
    keyring: Keyring

    async def check(self, agent: Agent, container_url: str | None, secrets: Secrets) -> Verdict:
        spec = agent.spec
        if address_review.awaiting_approval(spec):
            return wrong(
                "A developer gave it a loopback or private address, which is not approved.",
                f"An administrator approves it with POST /api/agents/{agent.id}/approve.",
            )
        if spec.manifest:
            return ok("It is a manifest, and has no address. Its model was not called.")
        if spec.container and not container_url:
            return note("Its container is not running.", "Start it, unless it is meant to rest.")
        ag_ui_url = container_url if spec.container else spec.ag_ui_url
        if not (ag_ui_url or spec.a2a_url):
            return ok("It has no address, and only calls the orchestrator.")
        written = self.keyring.unseal(agent.secrets).get("headers", {})
        try:
            headers = written | await secrets.headers(
                {n: v for n, v in written.items() if "{{" in v}
            )
        except HeldByOthers as held:
            return held.verdict
        for url in filter(None, (ag_ui_url, spec.a2a_url)):
            hide(secrets.scrubber, url, headers.values())
        with public_only(spec.unreviewed_addresses):
            verdicts = [await self._ag_ui(ag_ui_url, headers)] if ag_ui_url else []
            verdicts += [await self._a2a(spec.a2a_url, headers)] if spec.a2a_url else []
        worst_first = (Status.WRONG, Status.NOTE, Status.OK)
        return min(verdicts, key=lambda verdict: worst_first.index(verdict.status))

    async def _a2a(self, url: str, headers: dict[str, str]) -> Verdict:
        try:
            await AgentCards(self.http).look_up(url, headers)
        except AgentFault as fault:
            if find_address_refusal(fault):
                return wrong(wrong_from_message(fault.message, REMEDY).detail, _ALLOW_IT)
            return wrong_from_message(fault.message, REMEDY)
        return ok("Its A2A card is usable.")

    async def _ag_ui(self, url: str, headers: dict[str, str]) -> Verdict:
        """AG-UI has only the POST that runs the agent, so this asks with OPTIONS."""
        try:
            async with self.http.stream("OPTIONS", url, headers=headers) as response:
                status = response.status_code
        except httpx.HTTPError as error:
            remedy = _ALLOW_IT if find_address_refusal(error) else REMEDY
            return wrong(sentence(describe(error, httpx.URL(url))), remedy)
        # Some frameworks answer so for a method that they lack, or a request that is not signed.
        if status in (401, 403, 404):
            field = "agUiUrl" if status == 404 else "headers"
            return note(
                f"Its server answers OPTIONS with HTTP {status}, which may be harmless.",
                f"If its runs fail too, check its `{field}`.",
            )
        if response.is_redirect or (response.is_server_error and status != 501):
            return wrong_from_message(errors.from_response(response).message, REMEDY)
        return ok("Its AG-UI address answers.")
