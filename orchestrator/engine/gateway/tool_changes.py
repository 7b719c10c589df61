"""Holds a call back if its server has redefined the tool while the call waited for people."""

from dataclasses import dataclass

from orchestrator.domain.approvals import Reason
from orchestrator.domain.calls import NotSent
from orchestrator.domain.json import compact
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces.tables import CallCard, Surface
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.infra.clients.mcp import McpServer
from orchestrator.infra.db.database import Tx
from orchestrator.registry.tools.memory_tools import is_memory
from orchestrator.registry.tools.readers import feature_of
from orchestrator.registry.tools.tables import Definition, Tool, ToolKind

_PARTS = {
    "description": "description",
    "input_schema": "input schema",
    "output_schema": "output schema",
}
_LONGEST_QUOTE = 1000


@dataclass(frozen=True)
class NeedsListing:
    """The server must list the tool, outside the transaction, before the call can continue."""

    run: Run
    tool: Tool
    server: McpServer


@dataclass(frozen=True)
class Listing:
    request: NeedsListing
    found: Definition | NotSent

    def answers(self, request: NeedsListing) -> bool:
        """Whether this listing still applies. The tool or server may have been reconfigured."""
        asked = self.request
        return (asked.server, asked.tool.remote_name) == (request.server, request.tool.remote_name)


def listing_request(snapshot: PolicySnapshot, run: Run, tool: Tool) -> NeedsListing | None:
    """Returns None for a tool that no MCP server defines."""
    if tool.kind is not ToolKind.MCP or is_memory(tool.spec) or feature_of(tool) or run.rehearsal:
        return None
    return NeedsListing(run, tool, snapshot.servers[tool.server_name])


async def known_definition(tx: Tx, tool: Tool, approval_id: str | None) -> Definition | None:
    """Returns the pinned definition, or else the one that was listed for the approval.

    A tool that is registered with its own schema has no pinned definition.
    """
    if tool.pinned or approval_id is None:
        return tool.pinned
    card = (await tx.get_one(Surface, approval_id)).card
    return card.listed if card else None


def change_card(tool: Tool, known: Definition, listed: Definition) -> CallCard:
    """The card has its own name, so that nobody mistakes it for the approval of the call."""
    changed = [field for field in _PARTS if getattr(known, field) != getattr(listed, field)]
    message = (
        f"The server changed the {' and the '.join(_PARTS[field] for field in changed)} of "
        f"{tool.key} while a call waited. Approving accepts that definition for all calls, and "
        "whoever approved this call is asked again. Rejecting ends the call."
    )
    before, after = (
        each.model_dump(by_alias=True, include=set(changed)) for each in (known, listed)
    )
    return CallCard(
        name="accept_tool_change",
        arguments={"tool": tool.key, "before": before, "after": after},
        argument_digest="",
        reasons=[Reason(rule="tool_change", message=message)],
        listed=listed,
        changed_tool=tool.key,
    )


def redefinition_notice(call: Call, tool: Tool) -> list[Reason]:
    """Tells approvers that the agent wrote the arguments for an earlier definition."""
    if tool.defined_at is None or tool.defined_at <= call.created_at:
        return []
    message = (
        f"The definition of {tool.key} changed after the agent made this call, so its arguments "
        f"may mean something else. It reads: {compact(tool.definition.dump())[:_LONGEST_QUOTE]}"
    )
    return [Reason(rule="tool_change", message=message)]
