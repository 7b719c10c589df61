"""Tells a tool's name from other text that an agent wrote in its place, which is content."""

from sqlalchemy import ColumnElement, or_, select

from orchestrator.engine.calls.tables import Call
from orchestrator.registry.tools.built_in import BUILT_IN
from orchestrator.registry.tools.tables import Tool

WITHHELD_NAME = "(unknown tool)"


def names_a_tool(tenant_id: str) -> ColumnElement[bool]:
    registered = select(Tool.key).filter_by(tenant_id=tenant_id)
    return or_(Call.attempt > 0, Call.tool_name.in_(list(BUILT_IN)), Call.tool_name.in_(registered))
