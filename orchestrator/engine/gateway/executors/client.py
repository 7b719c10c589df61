"""Executes a call to a client's own tool, by opening a surface that only the client answers."""

from orchestrator.domain.approvals import Approvers, Requirement
from orchestrator.domain.calls import CallError, ToolResult
from orchestrator.domain.client_tools import MAX_RESULT_CHARACTERS, ClientResult
from orchestrator.domain.temporal import Wait
from orchestrator.engine.calls import ledger, transitions
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.runs.tables import Run, TranscriptEntry
from orchestrator.engine.surfaces.surfaces import Surfaces
from orchestrator.engine.surfaces.tables import CallCard, Kind, Surface, SurfaceStatus
from orchestrator.infra.db.database import Tx


class ClientExecutor:
    def __init__(self, surfaces: Surfaces):
        self._surfaces = surfaces

    async def begin(self, tx: Tx, run: Run, call: Call) -> Wait | None:
        (tool,) = (tool for tool in run.client_tools if tool.name == call.tool_name)
        owner_alone = Requirement(
            approvers=Approvers(users=[run.owner_id]),
            exclude_requester=False,
            expires_in_seconds=tool.timeout_ms / 1000,
        )
        card = CallCard.of(call.tool_name, call.salted_arguments, [])
        surface = await self._surfaces.open(
            tx, run, Kind.CLIENT_TOOL, [owner_alone], call_id=call.id, card=card
        )
        transitions.hand_to_client(call, surface.id)
        return await self.apply_decision(tx, run, call, surface)

    async def apply_decision(self, tx: Tx, run: Run, call: Call, surface: Surface) -> Wait | None:
        if wait := await self._surfaces.apply_deadlines(tx, run, surface):
            return wait
        if surface.status is SurfaceStatus.CANCELLED:
            ledger.cancel(tx, run, call)
        elif surface.status is SurfaceStatus.EXPIRED:
            message = "The client sent no result in time. It may have run the tool all the same."
            ledger.fail(tx, run, call, CallError.TIMEOUT, message)
        else:
            await _settle(tx, run, call, ClientResult.model_validate(surface.response))
        return None


async def _settle(tx: Tx, run: Run, call: Call, result: ClientResult) -> None:
    # Reusing the client's message id makes the result replace the client's copy, not duplicate it.
    id = result.message_id
    if id and await tx.get(TranscriptEntry, (run.id, id)) is not None:
        id = None
    content = [{"type": "text", "text": result.text}]
    if result.too_large:
        code = CallError.RESULT_TOO_LARGE
        cause = f"Its result is cut short, since it has over {MAX_RESULT_CHARACTERS:,} characters."
        ledger.settle_unusable(tx, run, call, code, cause, content=content, message_id=id)
    elif result.failed:
        ledger.fail(tx, run, call, CallError.TOOL_ERROR, result.text, message_id=id)
    else:
        ledger.succeed(tx, run, call, ToolResult(content=content), message_id=id)
