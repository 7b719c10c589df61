"""Checks that the tools and agents in a statement exist, since a misspelt name never matches."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches

from orchestrator.governance.policy.cedar.model import (
    CLIENT_PREFIX,
    DELEGATE,
    EXECUTE,
    CedarTool,
    PolicyError,
    client_tool,
    uid,
)
from orchestrator.governance.policy.cedar.statements import Statement


def client_tools_in(statement: Statement) -> list[CedarTool]:
    """Only a run knows its client's tools, so an id such as `client:paint` is accepted unchecked."""
    ids = (id for id in statement.named("Tool") if id.startswith(CLIENT_PREFIX))
    return [client_tool(id.removeprefix(CLIENT_PREFIX)) for id in ids]


def check_tools(statement: Statement, tools: Sequence[CedarTool]) -> None:
    if statement.compiled["action"] == {"op": "==", "entity": uid("Action", EXECUTE)}:
        raise PolicyError('"execute" is a group of actions. Write `action in Action::"execute"`.')
    actions = {EXECUTE, DELEGATE, *(tool.name for tool in tools)}
    for name in statement.named("Action"):
        if name not in actions:
            near = [DELEGATE] if name == "invoke_agent" else get_close_matches(name, actions)
            raise PolicyError(
                f'no tool is named "{name}". {_hint(near)}Use the name that agents call, '
                "and register the tool before its policy. For a tool of a run's own client, "
                f'write `resource == Tool::"{CLIENT_PREFIX}{name}"`.'
            )
    for id in statement.named("Tool"):
        if not any(tool.id == id for tool in tools):
            raise PolicyError(f'no tool has the id "{id}". To go by name, write `Action::"NAME"`.')


def check_agents(statement: Statement, names_by_id: Mapping[str, str]) -> None:
    for id in statement.named("Agent"):
        if id not in names_by_id:
            namesakes = [each for each, name in names_by_id.items() if name == id]
            near = namesakes or get_close_matches(id, names_by_id)
            raise PolicyError(
                f'no agent has the id "{id}". {_hint(near)}Create the agent before its policy.'
            )


def _hint(near: Iterable[str]) -> str:
    listed = " or ".join(f'"{each}"' for each in near)
    return f"Did you mean {listed}? " if listed else ""
