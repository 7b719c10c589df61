"""Runs guardrails over content. This may send requests, so never use it in a transaction."""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import httpx

from orchestrator.domain.guardrails import Clearance, Hit, ServiceAnswer, Stage
from orchestrator.domain.json import Json, JsonObject, digest
from orchestrator.domain.principals import SYSTEM, Origin
from orchestrator.governance.guardrails import service, texts
from orchestrator.governance.guardrails.classifier import classify
from orchestrator.governance.guardrails.detectors import Finding, Scan, ScreeningError, redacted
from orchestrator.governance.guardrails.tables import Guardrail
from orchestrator.infra.audit import trail
from orchestrator.infra.db.database import Tx
from orchestrator.infra.keyring import Keyring

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Screened:
    hits: list[Hit] = field(default_factory=list)
    redactions: Mapping[str, str] = field(default_factory=dict)
    """Maps each text to its redacted form. Findings that block are redacted too."""


class _Pass:
    """Runs guardrails on the same texts, so that one's redaction hides nothing from another."""

    def __init__(self, stage: Stage):
        self.hits: list[Hit] = []
        self._stage = stage
        self._to_redact: dict[str, list[Finding]] = {}

    def scan(self, guardrails: Sequence[Guardrail], text_counts: Counter[str]) -> None:
        for guardrail in guardrails:
            if limit := guardrail.spec.max_characters:
                if sum(len(text) * times for text, times in text_counts.items()) > limit:
                    self.add_hit(guardrail, {}, f"over {limit:,} characters")
                continue
            try:
                scan = Scan(guardrail.spec)
                if found := {text: each for text in text_counts if (each := scan.findings(text))}:
                    self.add_hit(guardrail, found)
            except Exception as error:
                self.fail(guardrail, error)

    def add_hit(
        self, guardrail: Guardrail, found: Mapping[str, list[Finding]], otherwise: str = "content"
    ) -> None:
        spec = guardrail.spec
        kinds = Counter(finding.kind for findings in found.values() for finding in findings)
        self.hits.append(
            Hit(
                guardrail=spec.name,
                stage=self._stage,
                action=spec.action,
                found=kinds or {otherwise: 1},
                approval_policy=spec.approval_policy,
            )
        )
        if spec.action in ("redact", "block"):
            for text, findings in found.items():
                self._to_redact.setdefault(text, []).extend(findings)

    def fail(self, guardrail: Guardrail, error: Exception) -> None:
        cause = _log_failure(guardrail, error)
        self.hits.append(
            Hit(guardrail=guardrail.key, stage=self._stage, action="block", failure=cause)
        )

    def redactions(self) -> dict[str, str]:
        return {text: redacted(text, findings) for text, findings in self._to_redact.items()}


def _log_failure(guardrail: Guardrail, error: Exception) -> str:
    """Returns the cause. The message of an unexpected exception might quote the content."""
    cause = str(error) if isinstance(error, ScreeningError) else type(error).__name__
    log.warning("The guardrail %r failed: %s", guardrail.key, cause)
    return cause


class Screener:
    def __init__(self, http: httpx.AsyncClient, keyring: Keyring):
        self._http = http
        self._keyring = keyring

    async def screen(
        self,
        guardrails: Sequence[Guardrail],
        stage: Stage,
        origin: Origin,
        content: Json,
        tool: str | None = None,
    ) -> Screened:
        """Runs the local detectors, then sends the texts as redacted to the classifiers."""
        if not guardrails or not (text_counts := Counter(filter(None, texts.all_texts(content)))):
            return Screened()
        first, second = _Pass(stage), _Pass(stage)
        await asyncio.to_thread(first.scan, [g for g in guardrails if not g.spec.url], text_counts)
        changed = first.redactions()
        if any(hit.action == "block" for hit in first.hits):
            return Screened(first.hits, changed)
        current = {text: changed.get(text, text) for text in text_counts}
        about = {"stage": stage, "agentId": origin.agent_id, "runId": origin.run_id, "tool": tool}

        async def consult(guardrail: Guardrail) -> None:
            try:
                headers = self._keyring.unseal(guardrail.secrets).get("headers", {})
                sent = list(current.values())
                found = await classify(self._http, guardrail.spec, headers, about, sent)
            except Exception as error:
                second.fail(guardrail, error)
            else:
                if found is not None:
                    second.add_hit(guardrail, found)

        await asyncio.gather(*(consult(g) for g in guardrails if g.spec.detector == "classifier"))
        later = second.redactions()
        changed |= {text: later[now] for text, now in current.items() if now in later}
        return Screened(first.hits + second.hits, changed)

    async def screen_arguments(
        self, guardrails: Sequence[Guardrail], origin: Origin, tool: str, arguments: Json
    ) -> tuple[Json, Clearance]:
        """Returns a call's redacted arguments and the record that they were screened."""
        screened = await self.screen(guardrails, Stage.ARGUMENTS, origin, arguments, tool)
        arguments = texts.replace_texts(arguments, screened.redactions)
        return arguments, Clearance(
            arguments=digest(arguments), guardrails=version_of(guardrails), hits=screened.hits
        )

    async def ask_services(
        self, guardrails: Sequence[Guardrail], call: JsonObject
    ) -> list[ServiceAnswer]:
        """Asks the guardrails' services side by side. One that fails has denied."""

        async def ask(guardrail: Guardrail) -> ServiceAnswer:
            try:
                secrets = self._keyring.unseal(guardrail.secrets)
                return await service.ask(self._http, guardrail.spec, secrets, call)
            except Exception as error:
                cause = _log_failure(guardrail, error)
                return ServiceAnswer(guardrail=guardrail.key, verdict="deny", failure=cause)

        return await asyncio.gather(*map(ask, guardrails))


def version_of(guardrails: Iterable[Guardrail]) -> str:
    return digest([[each.id, each.updated_at.isoformat()] for each in guardrails])


def audit(
    tx: Tx,
    scope: trail.Scope,
    hits: Iterable[Hit],
    tool: str | None = None,
    call_id: str | None = None,
) -> None:
    type = trail.EventType.TOOL_GUARDRAIL if call_id else trail.EventType.RUN_GUARDRAIL
    for hit in hits:
        data: JsonObject = hit.dump() | {"callId": call_id}
        trail.record(tx, scope, type, SYSTEM, data, tool=tool)
