"""Compares each case's decision with what the case expects."""

from dataclasses import dataclass
from typing import Literal

from orchestrator.domain.calls import CallError
from orchestrator.domain.errors import Invalid
from orchestrator.engine.gateway.explain import Verdict, verdict_of
from orchestrator.releases.policy_tests.cases import PolicyCase
from orchestrator.releases.policy_tests.coverage import Coverage
from orchestrator.releases.policy_tests.decisions import decide_case
from orchestrator.releases.policy_tests.rules import Rules


@dataclass(frozen=True)
class CaseResult:
    status: Literal["passed", "failed", "refused"]
    """A case is refused if it cannot be decided from the files."""
    message: str
    verdict: Verdict | None = None


async def run_case(rules: Rules, case: PolicyCase, coverage: Coverage) -> CaseResult:
    try:
        decided = await decide_case(rules, case)
    except Invalid as problem:
        return CaseResult("refused", problem.detail)
    coverage.add(decided)
    verdict = verdict_of(decided.decision)
    if wanted := _unmet(case, verdict):
        return CaseResult("failed", f"Expected {wanted}, but got {_describe(verdict)}", verdict)
    return CaseResult("passed", _describe(verdict), verdict)


def _unmet(case: PolicyCase, verdict: Verdict) -> str | None:
    if verdict.verdict != case.expect:
        return case.expect
    if case.error and verdict.error != case.error:
        return f"{case.expect} with the error {case.error}"
    # Otherwise a misspelt argument would pass for the rule that the case is about.
    if not case.error and verdict.error == CallError.INVALID_ARGUMENTS:
        return "deny by a rule (to expect this instead, add `error: invalid_arguments`)"
    if case.policy and case.policy not in verdict.policies:
        return f"{case.expect} by the policy {case.policy}"
    if case.approval_policy and case.approval_policy not in verdict.approval_policies:
        return f"{case.expect} with the approval policy {case.approval_policy}"
    return None


def _describe(verdict: Verdict) -> str:
    if verdict.verdict == "allow":
        return "allow: the call is granted, and no rule denies it or asks."
    words: str = verdict.verdict
    if verdict.approval_policies:
        words += f" ({', '.join(verdict.approval_policies)})"
    if policies := verdict.policies:
        words += f" by the {'policy' if len(policies) == 1 else 'policies'} {', '.join(policies)}"
    return f"{words}: {verdict.reason}"
