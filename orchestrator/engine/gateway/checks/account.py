"""Checks of the call's account and approvers. They need user rows, so are not in `CHECKS`."""

import math
from datetime import datetime

from orchestrator.domain.approvals import Ballot, Requirement
from orchestrator.domain.calls import CallError
from orchestrator.engine.gateway.decision import Cleared, Deny, Proposal
from orchestrator.engine.runs.tables import Run
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.identity import resources
from orchestrator.identity.tables import User
from orchestrator.identity.tokens import principal_of
from orchestrator.infra.db.database import Tx
from orchestrator.registry.agents import allowed_users
from orchestrator.registry.tools.tables import APPROVE_RELEASE, INVOKE_AGENT


async def check_accounts(
    tx: Tx,
    snapshot: PolicySnapshot,
    proposal: Proposal,
    decision: Deny | Cleared,
    run: Run,
    owner: User | None,
    requested_at: datetime,
) -> Deny | Cleared:
    """Returns `decision`, or a denial that replaces it."""
    if owner is None:
        return Deny(CallError.DENIED, f"The user {run.owner_id!r} was deleted.")
    decision = check_allowed_users(decision, snapshot, proposal, owner)
    if isinstance(decision, Cleared):
        return await _check_quorums(tx, run, decision, requested_at) or decision
    return decision


def check_allowed_users(
    decision: Deny | Cleared, snapshot: PolicySnapshot, proposal: Proposal, account: User
) -> Deny | Cleared:
    """Denies the call unless the account may use every agent that takes part in it.

    It runs after `CHECKS`, which refuses an agent that is not a delegate without naming it.
    """
    if isinstance(decision, Deny) or proposal.tool_name == APPROVE_RELEASE:
        return decision
    ids = list(proposal.caller.chain)
    if proposal.tool_name == INVOKE_AGENT:
        ids.append(proposal.arguments["agentId"])
    agents = (snapshot.agents[id] for id in ids if id in snapshot.agents)
    refusal = allowed_users.refusal(principal_of(account), agents)
    return Deny(CallError.DENIED, refusal) if refusal else decision


async def _check_quorums(
    tx: Tx, run: Run, decision: Cleared, requested_at: datetime
) -> Deny | None:
    for requirement in decision.requirements:
        if requirement.policy is None:
            continue
        ballot = Ballot([requirement], (run.owner_id, run.user_id), requested_at, math.inf)
        asked = await resources.find_by_labels(tx, run.tenant_id, requirement.audience(math.inf))
        if denial := check_quorum(decision, requirement, ballot.count(requirement, asked)):
            return denial
    return None


def check_quorum(decision: Cleared, requirement: Requirement, eligible: int) -> Deny | None:
    """Denies a call whose approval policy has too few approvers ever to reach its quorum."""
    if eligible >= requirement.quorum:
        return None
    besides = " besides the requester" if requirement.exclude_requester else ""
    return Deny(
        CallError.DENIED,
        f"The approval policy {requirement.policy!r} cannot be met: its quorum is "
        f"{requirement.quorum}, and it has {eligible} approvers{besides}. "
        "An administrator must add approvers.",
        decision.policies,
    )
