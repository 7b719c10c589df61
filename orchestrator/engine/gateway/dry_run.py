"""Settles the calls of an evaluation with the test case's results, after the usual decision."""

from orchestrator.domain.calls import CallError, ToolResult
from orchestrator.domain.handoffs import HANDOFF
from orchestrator.domain.json import as_text
from orchestrator.domain.runs import DryRun
from orchestrator.engine.calls import ledger
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.gateway.decision import Cleared
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Tx
from orchestrator.registry.tools.tables import ToolKind


def runs_for_real(dry_run: DryRun, decision: Cleared, call: Call) -> bool:
    """No person approves in a dry run, so a call that needs approval never runs, even to read."""
    tool = decision.tool
    is_harmless = tool.is_read_only or tool.kind is ToolKind.AGENT
    is_supplied = tool.key in dry_run.tool_results
    # Without its handoff, an evaluation would score another agent than the one that answers users.
    is_handoff = tool.kind is ToolKind.AGENT and bool(call.arguments.get(HANDOFF))
    is_live = dry_run.live_reads or is_handoff
    return is_live and is_harmless and not (decision.requirements or is_supplied)


def settle(tx: Tx, run: Run, call: Call, dry_run: DryRun, decision: Cleared) -> None:
    name = decision.tool.key
    if decision.requirements and not dry_run.approves:
        ledger.fail(tx, run, call, CallError.REJECTED, f"An approver rejected {name}.")
    elif decision.tool.kind is ToolKind.APPROVAL:
        ledger.succeed(tx, run, call, ToolResult(structured=call.arguments))
    elif name not in dry_run.tool_results:
        message = f"This is an evaluation, and its case has no `toolResults` for {name!r}."
        ledger.fail(tx, run, call, CallError.TOOL_UNAVAILABLE, message)
    else:
        match dry_run.tool_results[name]:
            case {"error": str(message)} as only if len(only) == 1:
                ledger.fail(tx, run, call, CallError.TOOL_ERROR, message)
            case result:
                text = as_text(result)
                structured = result if isinstance(result, dict) else None
                content = [{"type": "text", "text": text}]
                ledger.succeed(tx, run, call, ToolResult(content=content, structured=structured))
