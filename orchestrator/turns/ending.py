"""Ending a run early, with nothing left open."""

from orchestrator.calls import ledger
from orchestrator.db.database import Tx
from orchestrator.domain.calls import CallError, CallStatus
from orchestrator.domain.people import SYSTEM
from orchestrator.domain.runs import Failure
from orchestrator.runs.lifecycle import Lifecycle
from orchestrator.runs.tables import Run
from orchestrator.surfaces import run_status
from orchestrator.surfaces.surfaces import Surfaces
from orchestrator.turns import draft, own_calls


class Ending:
    def __init__(self, lifecycle: Lifecycle, surfaces: Surfaces):
        self._lifecycle = lifecycle
        self._surfaces = surfaces

    async def cancelled(self, tx: Tx, run: Run) -> None:
        await draft.keep(tx, run)
        await self._settle_everything(tx, run)
        await self._lifecycle.finish_cancelled(tx, run)

    async def failed(self, tx: Tx, run: Run, code: str, message: str) -> None:
        await draft.discard(tx, run)
        await self._settle_everything(tx, run)
        await self._lifecycle.fail(tx, run, Failure(code=code, message=message))

    async def _settle_everything(self, tx: Tx, run: Run) -> None:
        await self._surfaces.cancel_pending(tx, run, run.cancelled_by or SYSTEM)
        for call in await ledger.unsettled(tx, run):
            call.maybe_ran |= call.status is CallStatus.EXECUTING and not call.read_only
            ledger.fail(tx, run, call, CallError.CANCELLED, "The run ended first.")
        own_calls.close(tx, run, keeping=())
        await run_status.refresh(tx, run)
