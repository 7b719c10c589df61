"""Commits the two segments of a single-call run within the transactions next to them.

They ask no agent, so the first can commit with the run's start, and the last with the call's
result. Anything that would stop or delay one is left to `TurnRunner`.
"""

from orchestrator.domain.guardrails import Stage
from orchestrator.domain.runs import Protocol
from orchestrator.engine.runs import transitions
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.turns import limits
from orchestrator.engine.turns.commit import SegmentCommitter
from orchestrator.engine.turns.drivers.single_call import first_segment, last_segment
from orchestrator.governance.guardrails.resources import applicable_guardrails
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.infra.db.database import Tx


class SingleCalls:
    def __init__(self, committer: SegmentCommitter):
        self._committer = committer

    async def declare(self, tx: Tx, run: Run, snapshot: PolicySnapshot) -> None:
        """Declares the call of a run that this transaction has created."""
        segment = first_segment(str(run.input), run.turn.state)
        tool_name = segment.calls[0].function.name
        if (
            run.paused
            or applicable_guardrails(snapshot.guardrails, Stage.ARGUMENTS, run.chain, tool_name)
            or await limits.check(tx, run, snapshot.budgets)
        ):
            return
        transitions.mark_screened(run)
        await self._committer.commit(tx, run, segment)

    async def end(self, tx: Tx, run: Run) -> None:
        """Completes the run, if the call that has just settled was its only one."""
        if run.protocol is Protocol.CALL and not (
            run.finished_at or run.verdict or run.cancelled_by or run.paused
        ):
            transitions.mark_screened(run)
            await self._committer.commit(tx, run, last_segment(run.turn.state))
