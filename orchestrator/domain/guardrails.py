"""Guardrail findings. A hit holds kinds and counts, and never quotes the content."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Literal, TypeAlias

from orchestrator.domain.approvals import Reason
from orchestrator.domain.model import Model

Action: TypeAlias = Literal["block", "redact", "ask", "log"]


class Stage(StrEnum):
    INPUT = "input"
    ARGUMENTS = "arguments"
    RESULTS = "results"
    OUTPUT = "output"


_KINDS_IN_WORDS = {
    "card": "a card number",
    "content": "content that its classifier flagged",
    "email": "an email address",
    "iban": "an IBAN",
    "pattern": "a match for its patterns",
    "phone": "a phone number",
    "secret": "a secret",
}


class Hit(Model):
    guardrail: str
    stage: Stage
    action: Action
    found: dict[str, int] = {}
    failure: str | None = None
    """Why the guardrail could not check the content. The action is then `block`."""
    approval_policy: str | None = None

    @property
    def message(self) -> str:
        if self.failure:
            return (
                f"The guardrail {self.guardrail!r} could not check the {self.stage}, "
                f"and so blocks: {self.failure}."
            )
        found = ", ".join(_KINDS_IN_WORDS.get(kind, kind) for kind in self.found)
        return f"The guardrail {self.guardrail!r} found {found} in the {self.stage}."


class ServiceVerdict(Model):
    """What a guardrail's outside service decided about a call."""

    guardrail: str
    verdict: Literal["allow", "deny", "ask", "not_asked"]
    failure: str | None = None
    """Why it gave no usable answer. The verdict is then `deny`."""


class ServiceAnswer(ServiceVerdict):
    reason: str | None = None
    """The service's own words. They may quote the arguments, so the audit trail omits them."""

    def without_reason(self) -> ServiceVerdict:
        return ServiceVerdict(guardrail=self.guardrail, verdict=self.verdict, failure=self.failure)


class Clearance(Model):
    """Records that guardrails have checked a call's arguments."""

    arguments: str
    guardrails: str
    """This and `arguments` are digests. If either differs at admission, the check is repeated."""
    hits: list[Hit]
    service_answers: list[ServiceAnswer] = []
    """The latest answers, for decisions that cannot wait for new ones. Admission asks again."""


def first_blocking(hits: Iterable[Hit]) -> Hit | None:
    return next((hit for hit in hits if hit.action == "block"), None)


def approval_reasons(hits: Iterable[Hit]) -> list[Reason]:
    return [
        Reason(
            rule="guardrail",
            message=hit.message,
            approval_policy=hit.approval_policy,
            source=hit.guardrail,
        )
        for hit in hits
        if hit.action == "ask"
    ]
