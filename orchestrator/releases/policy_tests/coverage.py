"""Finds the rules that deny or ask, and that no case has made do so."""

from dataclasses import dataclass

from orchestrator.domain.guardrails import Stage
from orchestrator.engine.gateway.checks import services
from orchestrator.engine.gateway.decision import Cleared
from orchestrator.engine.gateway.explain import explanation_of
from orchestrator.governance.policy import cedar
from orchestrator.governance.policy.cedar.statements import Statement, parse
from orchestrator.releases.policy_tests.decisions import Decided
from orchestrator.releases.policy_tests.rules import Rules


@dataclass(frozen=True)
class _Forbid:
    label: str
    statement: Statement
    is_alone: bool


class Coverage:
    def __init__(self, rules: Rules):
        self._snapshot = snapshot = rules.snapshot
        self._engines: dict[str, cedar.Engine] = {}
        self._forbids = {name: _forbids_of(policy) for name, policy in rules.policies.items()}
        labels = [each.label for forbids in self._forbids.values() for each in forbids]
        labels += [
            _guardrail(each.key)
            for each in snapshot.guardrails
            if Stage.ARGUMENTS in each.spec.stages and each.spec.detector != "classifier"
        ]
        labels += [
            _grant(agent_id, tool)
            for agent_id, grants in snapshot.grants.items()
            for tool, grant in grants.items()
            if grant.conditions.asks
        ]
        self._unreached = dict.fromkeys(labels)

    @property
    def unreached(self) -> list[str]:
        return list(self._unreached)

    def add(self, decided: Decided) -> None:
        proposal, decision = decided.proposal, decided.decision
        reached = [_guardrail(hit.guardrail) for hit in proposal.hits]
        reached += [
            _guardrail(guardrail.key)
            for guardrail, answer in services.answers(self._snapshot, proposal)
            if answer.verdict in ("deny", "ask")
        ]
        if isinstance(decision, Cleared):
            asking = (each.source or "" for each in decision.reasons if each.rule == "grant")
            reached += [_grant(agent_id, decided.tool.key) for agent_id in asking]
        logged = explanation_of(self._snapshot, proposal, decision).log_only
        for policy in (*decision.policies, *(logged.policies if logged else ())):
            reached += [f.label for f in self._forbids[policy] if self._is_new(f, decided)]
        for label in reached:
            self._unreached.pop(label, None)

    def _is_new(self, forbid: _Forbid, decided: Decided) -> bool:
        """A decision names whole policies, so one of several statements is evaluated alone."""
        if forbid.label not in self._unreached or forbid.is_alone:
            return forbid.is_alone
        if forbid.label not in self._engines:
            alone = cedar.CedarPolicy(forbid.statement.policy, forbid.statement.text)
            self._engines[forbid.label] = cedar.Engine([alone])
        ruling = decided.proposal.evaluate_cedar(self._engines[forbid.label], decided.tool)
        # A denial hides the statements that would have asked.
        is_heard = isinstance(decided.decision, Cleared)
        return not ruling.allowed or (bool(ruling.approvals) and is_heard)


def _forbids_of(policy: cedar.CedarPolicy) -> list[_Forbid]:
    forbids = [each for each in parse(policy) if each.compiled["effect"] == "forbid"]
    if len(forbids) == 1:
        return [_Forbid(f"policy {policy.name}", forbids[0], is_alone=True)]
    return [
        _Forbid(f"policy {policy.name}, statement {n} (line {each.line})", each, is_alone=False)
        for n, each in enumerate(forbids, 1)
    ]


def _guardrail(name: str) -> str:
    return f"guardrail {name}"


def _grant(agent_id: str, tool: str) -> str:
    return f"approval on the grant of {tool} to {agent_id}"
