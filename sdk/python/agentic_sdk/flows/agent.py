"""An agent that is defined in Python and called like a function."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, Generic

from pydantic import TypeAdapter, create_model
from typing_extensions import TypeVar

from agentic_sdk.client.local_tools import Function, by_name
from agentic_sdk.client.runs import Input
from agentic_sdk.flows.definition import Definition, id_for
from agentic_sdk.flows.execution import ExecutionSpec
from agentic_sdk.flows.models import ModelSettings, model_of
from agentic_sdk.results import JsonObject

T = TypeVar("T", default=str)


class Agent(Generic[T]):
    def __init__(
        self,
        *,
        name: str,
        instructions: str,
        model: str | Mapping[str, Any],
        output_type: type[T] | None = None,
        tools: Iterable[Function | JsonObject] = (),
        model_settings: ModelSettings | None = None,
        handoffs: Iterable["Agent[Any] | str"] = (),
    ):
        """Defines an `llm` manifest. Each tool is a function or an item of a manifest's `tools`."""
        if not (id := id_for(name)):
            raise ValueError(f"An agent's name needs a letter or a digit, and {name!r} has none.")
        if not isinstance(instructions, str):
            raise TypeError("`instructions` must be text. Put what varies in the call's input.")
        tools = list(tools)
        functions = by_name(tool for tool in tools if not isinstance(tool, dict))
        declared = [tool for tool in tools if isinstance(tool, dict)]
        if functions:
            declared.append({"kind": "local", "tools": list(functions)})
        output = _adapter(output_type)
        manifest: JsonObject = {
            "id": id,
            "name": name,
            "kind": "llm",
            "model": model_of(model, model_settings or ModelSettings()),
            "instruction": instructions.replace("{{", r"\{{"),
        }
        if declared:
            manifest["tools"] = declared
        targets = _targets(handoffs)
        if targets:
            manifest["handoffs"] = [t if isinstance(t, str) else t.id for t in targets]
        # Providers enforce an output schema only if it is an object with properties.
        is_wrapped = output is not None and "properties" not in output.json_schema()
        if output_type and is_wrapped:
            output = _adapter(create_model("Reply", value=(output_type, ...)))
        if output:
            manifest["outputSchema"] = output.json_schema()
        defined = [target._definition for target in targets if isinstance(target, Agent)]
        own = Definition[T](id, json.dumps(manifest), functions, output, is_wrapped)
        self._definition: Definition[T] = own.with_handoffs(defined)

    @classmethod
    def registered(
        cls, agent_id: str, *, output_type: type[T] | None = None, tools: Iterable[Function] = ()
    ) -> "Agent[T]":
        """Refers to an agent of any kind that is already registered. Nothing is imported."""
        agent = cls.__new__(cls)
        agent._definition = Definition(agent_id, None, by_name(tools), _adapter(output_type))
        return agent

    @property
    def id(self) -> str:
        """The id that grants, policies and budgets use for this agent."""
        return self._definition.id

    def __call__(self, input: Input) -> ExecutionSpec[T]:
        """Describes a call. Nothing runs until the result is awaited."""
        return ExecutionSpec(self._definition, input)


def _targets(handoffs: Iterable[Agent[Any] | str]) -> list[Agent[Any] | str]:
    """Returns each agent, or the id for its name."""
    listed = [] if isinstance(handoffs, str | Agent) else list(handoffs)
    if isinstance(handoffs, str | Agent) or not all(isinstance(t, str | Agent) for t in listed):
        raise TypeError("`handoffs` must be a list of agents, or of their names.")
    return [id_for(target) if isinstance(target, str) else target for target in listed]


def _adapter(output_type: type | None) -> TypeAdapter[Any] | None:
    return None if output_type in (None, str) else TypeAdapter(output_type)
