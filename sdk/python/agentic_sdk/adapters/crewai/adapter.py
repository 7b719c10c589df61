"""Runs one turn of a crew."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from typing import Any

import anyio.to_thread
from crewai import Agent, BaseLLM, Crew
from crewai.tools import BaseTool
from crewai.utilities.llm_utils import create_llm
from crewai.utilities.string_utils import sanitize_tool_name

from agentic_sdk.adapters._model_input import as_model_input
from agentic_sdk.adapters.crewai.journal import Journal, Paused
from agentic_sdk.adapters.crewai.models import CrewModels
from agentic_sdk.adapters.crewai.tools import local_tool, platform_tool
from agentic_sdk.errors import AgentError
from agentic_sdk.replies import done, request_tools
from agentic_sdk.turns import AgentTurnRequest, AgentTurnResponse


class CrewAIAdapter:
    """Runs a copy of the crew with the orchestrator's tools. `inputs` fill its `{placeholders}`."""

    def __init__(self, crew: Crew, *, inputs: Mapping[str, Any] | None = None):
        if fault := next(_unsupported(crew), None):
            raise AgentError(f"CrewAIAdapter cannot run a crew with {fault}.")
        self._crew, self._inputs = crew, dict(inputs or {})

    async def handle_turn(self, request: AgentTurnRequest) -> AgentTurnResponse:
        request = as_model_input(request)
        journal = Journal(request)
        try:
            return await anyio.to_thread.run_sync(
                self._turn, request, journal, abandon_on_cancel=True
            )
        finally:
            journal.abandoned = True  # A thread cannot be cancelled, so it stops at its next step.

    def _turn(self, request: AgentTurnRequest, journal: Journal) -> AgentTurnResponse:
        crew = self._crew.copy()
        crew.stream = False
        models = CrewModels(request, journal, crew.tasks)
        _connect_models(crew, models)
        _connect_tools(crew, request, journal)
        for task in crew.tasks:
            # `Paused` would not propagate from an async task's thread.
            task.async_execution = False
        with suppress(Paused):
            output = crew.kickoff(dict(self._inputs) or None)
            if not journal.declared:
                return done(getattr(output, "raw", str(output)), token_usage=models.usage())
        return request_tools(
            tool_calls=journal.declared, state_patch=journal.state(), token_usage=models.usage()
        )


def _connect_models(crew: Crew, models: CrewModels) -> None:
    def adopted(given: Any) -> Any:
        if model := copy(create_llm(given)) if given else None:
            models.adopt(model)
        return model

    for agent in filter(None, [*crew.agents, crew.manager_agent]):
        if isinstance(agent, Agent) and isinstance(agent.llm, BaseLLM):
            models.adopt(agent.llm)  # This is already a copy, which the tasks' guardrails share.
            agent.function_calling_llm = adopted(agent.function_calling_llm)
            agent.max_retry_limit = 0  # A retry restarts the task and would repeat its calls.
    crew.manager_llm = adopted(crew.manager_llm)
    crew.planning_llm = adopted(crew.planning_llm)
    crew.function_calling_llm = adopted(crew.function_calling_llm)


def _connect_tools(crew: Crew, request: AgentTurnRequest, journal: Journal) -> None:
    offered = [platform_tool(tool, journal) for tool in request.tools]
    names = {sanitize_tool_name(tool.name) for tool in offered}

    def with_offered(own: Sequence[BaseTool] | None) -> list[BaseTool]:
        for tool in own or ():
            if sanitize_tool_name(tool.name) in names:
                raise AgentError(
                    f"The crew and the orchestrator both have {tool.name}. Remove one."
                )
        return [*offered, *(local_tool(tool, journal) for tool in own or ())]

    for agent in crew.agents:
        agent.tools = with_offered(agent.tools)
    for task in crew.tasks:
        if task.tools:  # A task's tools replace those of its agent.
            task.tools = with_offered(task.tools)


def _unsupported(crew: Crew) -> Iterator[str]:
    agents = list(filter(None, [*crew.agents, crew.manager_agent]))
    if not all(isinstance(agent, Agent) for agent in agents):
        yield "a member that is not a `crewai.Agent`. Register it as an agent, and delegate to it"
    if crew.memory or any(agent.memory for agent in agents):
        yield "`memory`, which all sessions would share. The orchestrator keeps each conversation"
    if any(agent.mcps or agent.apps for agent in agents):
        yield "`mcps` or `apps`. Register those tools on the orchestrator"
    if any(task.human_input for task in crew.tasks):
        yield "`human_input`, which reads the terminal. Have a grant require approval"
    if crew.planning and not crew.planning_llm:
        yield "`planning` and no `planning_llm`. Name one"
