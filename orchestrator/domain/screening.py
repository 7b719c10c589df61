"""What guardrails found. It names kinds and counts, and never quotes the content."""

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


class Hit(Model):
    guardrail: str
    stage: Stage
    action: Action
    found: dict[str, int] = {}
    failure: str | None = None
    """Why it could not judge. The action is then `block`."""
    approval_policy: str | None = None

    @property
    def message(self) -> str:
        if self.failure:
            return (
                f"The guardrail {self.guardrail!r} could not check the {self.stage}, "
                f"and so blocks: {self.failure}."
            )
        return (
            f"The guardrail {self.guardrail!r} found {', '.join(self.found)} in the {self.stage}."
        )


class Clearance(Model):
    """That a call's arguments were screened."""

    arguments: str
    guardrails: str
    """Digests. If either has changed by the time of admission, they are screened again."""
    hits: list[Hit]


def blocking(hits: Iterable[Hit]) -> Hit | None:
    return next((hit for hit in hits if hit.action == "block"), None)


def reasons_to_ask(hits: Iterable[Hit]) -> list[Reason]:
    return [
        Reason(rule="guardrail", message=hit.message, approval_policy=hit.approval_policy)
        for hit in hits
        if hit.action == "ask"
    ]
