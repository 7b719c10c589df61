"""Retries a failed run, as a new run that goes on from where the failed one stopped."""

from collections.abc import Awaitable, Callable
from datetime import datetime

from sqlalchemy import ScalarSelect, select

from orchestrator.domain.errors import Conflict, Forbidden, Unauthenticated
from orchestrator.domain.principals import Principal, Role
from orchestrator.domain.runs import Protocol, RunStatus
from orchestrator.engine.commands import retry_checks
from orchestrator.engine.commands.retry_checks import refuse
from orchestrator.engine.commands.start import runnable_agent
from orchestrator.engine.provisioning.readiness import Readiness
from orchestrator.engine.runs import queries, retrying
from orchestrator.engine.runs.lifecycle import Lifecycle, assign, new_root_run, offer_client_tools
from orchestrator.engine.runs.tables import Run, Session
from orchestrator.engine.turns import limits
from orchestrator.governance.limits.capacity import Capacity
from orchestrator.governance.policy.snapshot import PolicyCache
from orchestrator.identity.sign_in_expiry import require_recent_sign_in
from orchestrator.identity.tables import User
from orchestrator.identity.tokens import principal_of
from orchestrator.infra.audit import trail
from orchestrator.infra.db.database import Database, Tx
from orchestrator.registry.agents import versions
from orchestrator.registry.agents.tables import Agent
from orchestrator.registry.credentials.resolver import StaticScope

MAX_RETRIES = 100


class RunRetrier:
    def __init__(
        self,
        database: Database,
        lifecycle: Lifecycle,
        policy_cache: PolicyCache,
        capacity: Capacity,
        readiness: Readiness,
        last_restore: ScalarSelect[datetime],
        require_room_in_schedule: Callable[[Tx, Run], Awaitable[None]],
    ):
        self._database = database
        self._lifecycle = lifecycle
        self._policy_cache = policy_cache
        self._capacity = capacity
        self._readiness = readiness
        self._last_restore = last_restore
        self._require_room_in_schedule = require_room_in_schedule

    async def retry(self, actor: Principal, run_id: str) -> str:
        """Returns the id of the run to follow. A run has one retry, so this is safe to repeat."""
        async with self._database.reading() as tx:
            failed = await queries.get(tx, actor, run_id)
            if failed.owner_id != actor.id:
                actor.require(to="retry another user's run")
            if failed.retried_as:
                return failed.retried_as
            await self._require_retryable(tx, failed)
            agent = await _agent_for(tx, failed)
            if failed.owner_id != actor.id:
                await _require_signed_in_owner(tx, failed)
        if agent.spec.manifest:  # This may call other servers, so no transaction is open.
            who = StaticScope(failed.tenant_id, agent.id, failed.user_id, failed.owner_id)
            await self._readiness.require_dependencies(
                who, agent, failed.client_tools, needs_handlers=True
            )
        async with self._database.transaction() as tx:
            await self._require_room_in_schedule(tx, failed)
            failed = await queries.lock(tx, run_id)
            return failed.retried_as or await self._begin(tx, actor, failed)

    async def _require_retryable(self, tx: Tx, run: Run) -> None:
        if run.status is not RunStatus.FAILED:
            raise Conflict(
                f"The run is {run.status}, and only a failed run can be retried.",
                code="run_not_failed",
            )
        if run.reports_to:
            refuse("It is part of an evaluation or a release.", "Start that again instead.")
        if run.parent_run_id:
            refuse(
                "It was started by another run, which has been told that it failed.",
                f"If the run {run.root_run_id} failed too, retry that.",
            )
        if run.protocol is Protocol.CALL:
            refuse("It is a single call, with no agent to go on.", "Its caller can call again.")
        restored_at = await tx.scalar(select(self._last_restore))
        if restored_at is None or run.created_at < restored_at:
            refuse("It comes from a restored backup, and may have gone on since that was made.")
        if len(run.retried) >= MAX_RETRIES:
            refuse(f"Its work has been retried {MAX_RETRIES} times.")

    async def _begin(self, tx: Tx, actor: Principal, failed: Run) -> str:
        session = await tx.get_one(Session, (failed.tenant_id, failed.session_id))
        if failed.number != session.runs:
            raise Conflict(
                "The run cannot be retried, because its session has had another run since. "
                "Send a new message in that session instead.",
                code="session_moved_on",
            )
        snapshot = await self._policy_cache.current(tx, failed.tenant_id)
        await retry_checks.require_resumable(tx, failed, snapshot)
        agent = await _agent_for(tx, failed)
        was_lowered = (
            failed.limits.max_steps < (await retrying.spec_of(tx, failed)).limits.max_steps
        )
        run = new_root_run(
            agent,
            failed.protocol,
            failed.owner_id,
            failed.user_id,
            input="",
            session_id=failed.session_id,
            max_steps=failed.limits.max_steps if was_lowered else None,
        )
        assign(run, failed.assignment, failed.earlier)
        offer_client_tools(run, failed.client_tools)
        data = {"action": "retry", "retriedAs": run.id}
        trail.record(tx, failed.scope, trail.EventType.RUN_CONTROL, actor.id, data)
        starts_over = await retry_checks.makes_its_call_again(tx, failed)
        await self._lifecycle.begin_retry(tx, run, failed, starts_over=starts_over)
        verdict = await limits.check(tx, run, snapshot.budgets)
        verdict = verdict or await limits.check_spending(tx, run, snapshot.budgets)
        if verdict and verdict.error:
            cause = f"The run cannot be retried yet. {verdict.error.message}"
            raise Conflict(cause, code=verdict.error.code)
        await self._capacity.take(tx, run.tenant_id)
        return run.id


async def _require_signed_in_owner(tx: Tx, failed: Run) -> None:
    """The retry has its owner's rights and credentials, and they may have left the company."""
    owner = await tx.get_one(User, (failed.tenant_id, failed.owner_id))
    try:
        await require_recent_sign_in(tx, owner, issued_at=None)
    except Unauthenticated as lapse:
        raise Forbidden(lapse.detail) from None


async def _agent_for(tx: Tx, failed: Run) -> Agent:
    """Returns the agent as it is now, if the run's owner could still start it."""
    user = await tx.get(User, (failed.tenant_id, failed.owner_id))
    if user is None:
        raise Forbidden(f"The run's user {failed.owner_id!r} was deleted. Start a run of your own.")
    owner = principal_of(user)
    if failed.user_id != owner.id:
        owner.require(Role.SERVICE, to="act on behalf of someone")
    known = await tx.get(Agent, (failed.tenant_id, failed.agent_id))
    if known is None or known.created_at > failed.created_at:
        refuse(f"The agent {failed.agent_id!r} was deleted.")
    agent = await runnable_agent(tx, owner, failed.agent_id)
    if agent.canary and agent.canary.version == failed.agent_version:
        agent = versions.as_of(agent, await versions.get(tx, agent, failed.agent_version))
    if cause := await retrying.incompatible_change(tx, failed, agent.spec):
        refuse(cause)
    return agent
