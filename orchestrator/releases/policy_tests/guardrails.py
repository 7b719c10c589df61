"""Runs the local guardrails on a case. For those that ask an outside service, the case answers."""

from collections.abc import Iterable, Sequence

import httpx

from orchestrator.domain.errors import Invalid
from orchestrator.domain.guardrails import Hit, ServiceAnswer, Stage
from orchestrator.domain.json import Json
from orchestrator.domain.principals import Origin
from orchestrator.governance.guardrails import texts
from orchestrator.governance.guardrails.coverage import guardrails_covering
from orchestrator.governance.guardrails.screener import Screener
from orchestrator.governance.guardrails.tables import Guardrail
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.releases.policy_tests.cases import PolicyCase
from orchestrator.releases.policy_tests.rules import KEYRING

# The base transport cannot send anything.
_SCREENER = Screener(httpx.AsyncClient(transport=httpx.AsyncBaseTransport()), KEYRING)


async def screen(
    snapshot: PolicySnapshot,
    case: PolicyCase,
    stage: Stage,
    chain: Sequence[str],
    content: Json,
    tool: str | None,
) -> tuple[Json, list[Hit]]:
    """Returns the redacted content, and the hits."""
    covering = guardrails_covering(snapshot, stage, chain, tool)
    local = [each for each in covering if not each.spec.url]
    screened = await _SCREENER.screen(local, stage, Origin("", "", "", "", "", chain), content)
    if not any(hit.action == "block" for hit in screened.hits):
        require_answers(case, (each for each in covering if each.spec.detector == "classifier"))
    return texts.replace_texts(content, screened.redactions), screened.hits


def require_answers(case: PolicyCase, guardrails: Iterable[Guardrail]) -> None:
    for guardrail in guardrails:
        if guardrail.spec.action != "log" and guardrail.key not in case.services:
            raise Invalid(
                f"The guardrail {guardrail.key!r} asks an outside service, which a test cannot. "
                f"Say what it answers, as in `services: {{{guardrail.key}: allow}}`."
            )


def service_answers(snapshot: PolicySnapshot, case: PolicyCase) -> list[ServiceAnswer]:
    detectors = {each.key: each.spec.detector for each in snapshot.guardrails if each.spec.url}
    for name, verdict in case.services.items():
        if name not in detectors:
            message = f"No guardrail that asks an outside service is named {name!r}."
            raise Invalid(message, place=["services"])
        if detectors[name] == "classifier" and verdict != "allow":
            message = f"{name!r} is a classifier. Only `allow`, for no finding, can be assumed."
            raise Invalid(message, place=["services"])
    return [ServiceAnswer(guardrail=name, verdict=said) for name, said in case.services.items()]
