"""Approval rules: who must approve a call, and whether enough of them have."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from pydantic import Field

from orchestrator.domain.model import Id, Model, Name

DAY = 86_400
LONGEST_WAIT_SECONDS = 366 * DAY


class Approvers(Model):
    users: list[Id] = Field([], max_length=1000, description="The ids of users who may answer.")
    groups: list[Name] = Field([], max_length=100, description="Groups whose members may answer.")


class Escalation(Model):
    after_seconds: float = Field(
        gt=0,
        le=LONGEST_WAIT_SECONDS,
        description="How long after the request opens this stage begins.",
    )
    approvers: Approvers = Field(
        description="These approvers are added to those of the earlier stages."
    )


class ApprovalRules(Model):
    approvers: Approvers = Field(description="Who may approve or reject.")
    quorum: int = Field(
        1,
        ge=1,
        le=100,
        description="How many different people must approve. One rejection settles it.",
    )
    exclude_requester: bool = Field(
        True,
        description="The person who asked cannot approve, nor can the service that acts for them.",
    )
    allow_edit: bool = Field(False, description="An approver may change the call's arguments.")
    allow_standing: bool = Field(
        False, description="An approver may allow the tool for the rest of the session."
    )
    expires_in_seconds: float = Field(
        7 * DAY,
        gt=0,
        le=LONGEST_WAIT_SECONDS,
        description="How long a request waits. If nobody has decided by then, the call fails.",
    )
    escalation: list[Escalation] = Field(
        [],
        max_length=10,
        description="Stages that add approvers when a request has waited too long.",
    )
    hide_conversation: bool = Field(
        False, description="Approvers see only the call, and not the conversation that led to it."
    )


class Requirement(ApprovalRules):
    """One set of people who must agree: an approval policy's, or the default."""

    policy: str | None = None
    admins: bool = False

    def audience(self, escalated_seconds: float) -> set[str]:
        stages = [s.approvers for s in self.escalation if s.after_seconds <= escalated_seconds]
        named = [self.approvers, *stages]
        return audience(
            users=[user for approvers in named for user in approvers.users],
            groups=[group for approvers in named for group in approvers.groups],
            admins=self.admins,
        )


def default_requirement(owner_id: str | None) -> Requirement:
    """Requires approval by an administrator or, if `owner_id` is given, by that user."""
    users = [owner_id] if owner_id else []
    return Requirement(approvers=Approvers(users=users), admins=True, exclude_requester=False)


def audience(*, users: Iterable[str], groups: Iterable[str], admins: bool) -> set[str]:
    """Returns labels for these people. A person may approve if they share one with the rule."""
    labels = {f"user:{user}" for user in users} | {f"group:{group}" for group in groups}
    return labels | {"role:admin"} if admins else labels


class Reason(Model):
    """A rule that stopped a call."""

    rule: Literal[
        "policy",
        "grant",
        "risk_class",
        "unknown_outcome",
        "edit",
        "guardrail",
        "step",
        "tool_change",
    ]
    message: str
    policy: str | None = None
    cedar: str | None = None
    approval_policy: str | None = None
    source: str | None = Field(None, exclude=True)
    """The guardrail that asks, or the agent whose grant, class or step does. Only audited."""


def allows_standing_approval(
    requirements: Sequence[Requirement], reasons: Sequence[Reason]
) -> bool:
    """Returns whether a standing approval can cover the call.

    Rules about a call's arguments or history, including Cedar's, need approval every time.
    """
    return all(requirement.allow_standing for requirement in requirements) and all(
        reason.rule in ("grant", "risk_class") for reason in reasons
    )


class Binding(Model):
    """Digests of everything that an approval covers. If one changes, the approval is void."""

    terms: str
    """Covers the tool's target and definition, the chain of agents and the requirements."""
    arguments: str


@dataclass(frozen=True)
class Person:
    id: str
    labels: Collection[str]
    since: datetime


@dataclass(frozen=True)
class Ballot:
    """Decides who may currently vote on a surface, and whether their votes are enough."""

    requirements: Sequence[Requirement]
    requesters: Collection[str]
    opened_at: datetime
    escalated_seconds: float = 0

    def counts_for(self, requirement: Requirement, person: Person) -> bool:
        if requirement.exclude_requester and person.id in self.requesters:
            return False
        # Newer accounts do not count, or an administrator could create a quorum of them.
        if requirement.policy and person.since > self.opened_at:
            return False
        return not requirement.audience(self.escalated_seconds).isdisjoint(person.labels)

    def is_eligible(self, person: Person) -> bool:
        return any(self.counts_for(requirement, person) for requirement in self.requirements)

    def is_too_new(self, person: Person) -> bool:
        """Returns whether only the age of their account keeps them from voting."""
        older = replace(person, since=self.opened_at)
        return self.is_eligible(older) and not self.is_eligible(person)

    def count(self, requirement: Requirement, people: Iterable[Person]) -> int:
        return len({person.id for person in people if self.counts_for(requirement, person)})

    def unmet_requirements(self, people: Collection[Person]) -> list[Requirement]:
        return [r for r in self.requirements if self.count(r, people) < r.quorum]
