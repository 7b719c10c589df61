"""Settles a call whose large result has passed its guardrails, after saving it as artifacts."""

import logging
from dataclasses import dataclass

from orchestrator.domain.errors import Problem
from orchestrator.domain.facts import UNTRUSTED_ARGS
from orchestrator.domain.temporal import CallKey
from orchestrator.engine.artifacts.service import Artifacts
from orchestrator.engine.calls import large_results, ledger, replies
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.calls.totals import CallTotals
from orchestrator.engine.runs.tables import Run, TranscriptEntry
from orchestrator.engine.surfaces import run_status
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.infra.db.database import Database, Tx

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ResultStorage:
    database: Database
    artifacts: Artifacts
    totals: CallTotals

    async def settle(self, key: CallKey, run: Run, call: Call, snapshot: PolicySnapshot) -> None:
        held = call.held
        assert held
        message, saved = replies.to_message(call, held.result), list[str]()
        keeps_text = _origins_need_text(snapshot, call.tool_name)
        try:
            message = await large_results.shorten(
                self.artifacts, run.origin, message, keeps_text=keeps_text, saved=saved
            )
            is_shortened = True
        except Problem as problem:
            # The tool has run, so its result goes into the transcript whole.
            logger.warning("The result of the call %s was not saved: %s", call.id, problem.code)
            is_shortened = False

        async def store(tx: Tx) -> bool:
            run, call = await ledger.lock(tx, key)
            if not call.held:
                return await _is_in_transcript(tx, run, held.message_id or message.id)
            ledger.settle(tx, run, call, message, held.message_id)
            await self.totals.count_if_succeeded(tx, run, call)
            await run_status.refresh(tx, run)
            return True

        is_used = await self.database.step(store, queue=key.run_id)
        if saved and not (is_used and is_shortened):
            await self.artifacts.discard(run.origin, saved)


async def _is_in_transcript(tx: Tx, run: Run, message_id: str) -> bool:
    """A commit whose acknowledgement was lost may have stored it."""
    return await tx.get(TranscriptEntry, (run.id, message_id)) is not None


def _origins_need_text(snapshot: PolicySnapshot, tool_name: str) -> bool:
    """A decision finds the origins of values in the transcript, and cannot wait for a store."""
    tool = snapshot.tools.get(tool_name)
    engines = filter(None, (snapshot.engine, snapshot.log_only))
    return bool(tool and tool.spec.trusted_result) or any(
        UNTRUSTED_ARGS in engine.all_facts_read for engine in engines
    )
