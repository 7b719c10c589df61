"""Validates the preview that an approval policy names."""

from orchestrator.domain.errors import Invalid
from orchestrator.governance.policy.tables import PreviewSpec
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import get_referenced
from orchestrator.registry.tools.tables import Tool, ToolKind


async def resolve_preview(change: Change, preview: PreviewSpec) -> PreviewSpec:
    tool = await get_referenced(change, Tool, "tool", preview.tool)
    if not can_preview(tool):
        raise Invalid(
            f"{tool.key!r} cannot be a preview. Name an MCP or HTTP tool whose `category` is "
            "`read-only`.",
            place=["preview", "tool"],
        )
    if twice := sorted(preview.arguments.keys() & preview.arguments_from.keys()):
        raise Invalid(
            f"The preview has {twice[0]!r} in both `arguments` and `argumentsFrom`. Remove one.",
            place=["preview", "arguments"],
        )
    return preview.model_copy(update={"tool": tool.key})


def can_preview(tool: Tool) -> bool:
    return tool.is_read_only and tool.kind in (ToolKind.MCP, ToolKind.HTTP)
