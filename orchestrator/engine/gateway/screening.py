"""Runs guardrails on a call's arguments and on its result."""

from dataclasses import dataclass

from orchestrator.domain.calls import CallError, CallStatus
from orchestrator.domain.guardrails import Stage, first_blocking
from orchestrator.domain.json import digest
from orchestrator.domain.temporal import REPEAT_NOW, CallKey, Wait
from orchestrator.engine.artifacts.service import Artifacts
from orchestrator.engine.calls import ledger, transitions
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.calls.totals import CallTotals
from orchestrator.engine.gateway.result_storage import ResultStorage
from orchestrator.engine.gateway.service_requests import ServiceReplies, ServiceRequest
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces import reviews, run_status
from orchestrator.engine.surfaces.surfaces import Surfaces
from orchestrator.engine.surfaces.tables import Kind, Surface
from orchestrator.governance.guardrails import screener, texts
from orchestrator.governance.guardrails.coverage import guardrails_covering
from orchestrator.governance.guardrails.screener import Screener
from orchestrator.governance.guardrails.tables import Guardrail
from orchestrator.governance.policy.snapshot import PolicyCache, PolicySnapshot
from orchestrator.infra.db.database import Database, Tx


@dataclass(frozen=True)
class Unscreened:
    """A call that must be screened, outside the transaction, before it can continue."""

    run: Run
    call: Call
    snapshot: PolicySnapshot

    def guardrails(self, stage: Stage) -> list[Guardrail]:
        return guardrails_covering(self.snapshot, stage, self.run.chain, self.call.tool_name)

    @property
    def has_new_arguments(self) -> bool:
        """Whether the arguments or the guardrails changed since the call was last screened.

        Arguments are first screened when declared. Once sent under the call's idempotency key, they
        must not change.
        """
        guardrails, known = self.guardrails(Stage.ARGUMENTS), self.call.clearance
        if self.call.attempt or not (guardrails or known):
            return False
        now = digest(self.call.arguments), screener.version_of(guardrails)
        return not known or (known.arguments, known.guardrails) != now


class CallScreening:
    def __init__(
        self,
        database: Database,
        policy_cache: PolicyCache,
        screener: Screener,
        surfaces: Surfaces,
        artifacts: Artifacts,
    ):
        self._database = database
        self._policy_cache = policy_cache
        self._totals = CallTotals(policy_cache)
        self._screener = screener
        self._surfaces = surfaces
        self._storage = ResultStorage(database, artifacts, self._totals)

    async def follow(self, tx: Tx, run: Run, call: Call) -> Unscreened | Wait | None:
        """Advances a call whose result is held for screening or review."""
        if _is_cleared(call) or (review := await _review_of(tx, call)) is None:
            return Unscreened(run, call, await self._policy_cache.current(tx, run.tenant_id))
        if wait := await self._surfaces.apply_deadlines(tx, run, review):
            return wait
        _settle(tx, run, call, reviews.refusal(review))
        return None

    async def screen(self, key: CallKey, due: Unscreened) -> Wait | None:
        if _is_cleared(due.call):
            await self._storage.settle(key, due.run, due.call, due.snapshot)
            return None
        return await (self._result if due.call.held else self._arguments)(key, due)

    async def ask_services(self, request: ServiceRequest) -> ServiceReplies:
        answers = await self._screener.ask_services(request.guardrails, request.body)
        return ServiceReplies(request.digest, answers)

    async def _arguments(self, key: CallKey, due: Unscreened) -> Wait:
        seen, guardrails = due.call, due.guardrails(Stage.ARGUMENTS)
        arguments, clearance = await self._screener.screen_arguments(
            guardrails, due.run.origin, seen.tool_name, seen.arguments
        )

        async def store(tx: Tx) -> None:
            run, call = await ledger.lock(tx, key)
            is_as_seen = (call.arguments, call.clearance) == (seen.arguments, seen.clearance)
            if is_as_seen and call.status is CallStatus.DECLARED and not call.attempt:
                screener.audit(tx, run.scope, clearance.hits, call.tool_name, call.id)
                kept = []
                if (known := call.clearance) and known.arguments == digest(call.arguments):
                    # Earlier blocking hits were redacted too, so screening cannot find them again.
                    kept = [hit for hit in known.hits if hit.action == "block"]
                whole = clearance.model_copy(update={"hits": [*kept, *clearance.hits]})
                transitions.clear_arguments(call, arguments, whole)

        await self._database.step(store, queue=key.run_id)
        return REPEAT_NOW

    async def _result(self, key: CallKey, due: Unscreened) -> Wait | None:
        held, tool = due.call.held, due.call.tool_name
        assert held
        content = [*texts.content_texts(held.result.content), held.result.structured]
        screened = await self._screener.screen(
            due.guardrails(Stage.RESULTS), Stage.RESULTS, due.run.origin, content, tool
        )
        policies, changes = due.snapshot.approval_policies, screened.redactions
        hits = reviews.block_unreviewable(screened.hits, policies)
        result = held.result.model_copy(
            update={
                "content": texts.replace_content_texts(held.result.content, changes),
                "structured": texts.replace_texts(held.result.structured, changes),
            }
        )

        async def store(tx: Tx) -> Wait | None:
            run, call = await ledger.lock(tx, key)
            if (
                call.status is not CallStatus.SCREENING
                or _is_cleared(call)
                or await _review_of(tx, call)
            ):
                return REPEAT_NOW
            screener.audit(tx, run.scope, hits, tool, call.id)
            transitions.hold_result(call, held.model_copy(update={"result": result}))
            stop = first_blocking(hits)
            if not stop and (run.cancelled_by or run.is_preview):  # These open no review.
                stop = next((hit for hit in hits if hit.action == "ask"), None)
            shown = texts.replace_texts(content, changes)
            if not stop and (
                review := await reviews.open_if_asked(
                    tx, self._surfaces, run, hits, policies, shown, tool=tool, call_id=call.id
                )
            ):
                transitions.wait_on(call, review.id)
            else:
                _settle(tx, run, call, stop.message if stop else None)
                await self._totals.count_if_succeeded(tx, run, call)
            await run_status.refresh(tx, run)
            return REPEAT_NOW if call.held else None

        return await self._database.step(store, queue=key.run_id)


def _is_cleared(call: Call) -> bool:
    return call.held is not None and call.held.is_cleared


async def _review_of(tx: Tx, call: Call) -> Surface | None:
    surface = await tx.get(Surface, call.surface_id) if call.surface_id else None
    return surface if surface and surface.kind is Kind.REVIEW else None


def _settle(tx: Tx, run: Run, call: Call, refusal: str | None) -> None:
    held = call.held
    assert held
    if refusal and held.error:
        message = f"The tool ran and reported an error. Its result is withheld. {refusal}"
        ledger.fail(tx, run, call, CallError.BLOCKED, message, message_id=held.message_id)
    elif refusal:
        cause = f"Its result is withheld. {refusal}"
        ledger.settle_unusable(tx, run, call, CallError.BLOCKED, cause, message_id=held.message_id)
    elif held.error:
        message = held.result.content[0]["text"]
        ledger.fail(tx, run, call, held.error, message, message_id=held.message_id)
    else:
        ledger.succeed(tx, run, call, held.result, message_id=held.message_id)
