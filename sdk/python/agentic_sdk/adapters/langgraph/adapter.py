"""The agent class that wraps a graph."""

from collections.abc import Callable
from typing import Any, TypeAlias

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.errors import is_invalid_resume
from langgraph.pregel import Pregel
from pydantic import ValidationError

from agentic_sdk.adapters._common import Pause
from agentic_sdk.adapters._model_input import as_model_input
from agentic_sdk.adapters.langgraph.tools import TurnCalls, platform_tools
from agentic_sdk.adapters.langgraph.turn import GraphTurn, SavedGraph
from agentic_sdk.agent import AgenticAgent
from agentic_sdk.errors import AgentError
from agentic_sdk.turns import AgentTurnRequest, AgentTurnResponse

Graph: TypeAlias = Pregel[Any, Any, Any, Any]

# These channels rebuild their value from older checkpoints, but a pause stores only the latest.
_NEEDS_OLD_CHECKPOINTS = ("langgraph.channels.delta", "langgraph.channels.transcript")


class LangGraphAdapter(AgenticAgent):
    """Keeps nothing between turns. The run's state replaces the graph's checkpointer."""

    def __init__(
        self,
        graph: Graph | Callable[[list[BaseTool]], Graph],
        *,
        output_key: str | None = None,
        stream: bool | None = None,
        graph_config: RunnableConfig | None = None,
        **declared: Any,
    ):
        """`graph` is compiled, or a function that compiles one from the orchestrator's tools.

        `declared` sets attributes of an `AgenticAgent`, such as `name` and `required_tools`.
        """
        if unknown := declared.keys() - AgenticAgent.__annotations__.keys():
            raise TypeError(f"An agent has no {', '.join(sorted(unknown))}.")
        vars(self).update(declared)
        self._output_key, self._stream, self._config = output_key, stream, graph_config or {}
        self._graph = graph if callable(graph) else self._checked(graph)

    async def on_turn(self, request: AgentTurnRequest) -> AgentTurnResponse:
        return await self.handle_turn(request)

    async def handle_turn(self, request: AgentTurnRequest) -> AgentTurnResponse:
        request = as_model_input(request)
        pause = Pause.of(request)
        if pause and pause.waiting:
            return pause.response()
        try:
            return await self._take(request, pause)
        except ValidationError as error:
            if not is_invalid_resume(error):
                raise
            return await self._take(request, pause, invalid_answer=error)

    async def _take(
        self,
        request: AgentTurnRequest,
        pause: Pause | None,
        invalid_answer: ValidationError | None = None,
    ) -> AgentTurnResponse:
        saved = SavedGraph.model_validate(pause.saved) if pause else SavedGraph()
        results = dict(zip(saved.call_keys, request.tool_results, strict=bool(saved.call_keys)))
        calls = TurnCalls(request.tools, saved.results | results)
        with calls.current():
            graph = self._graph
            if not isinstance(graph, Pregel):
                graph = self._checked(graph(platform_tools()))
            turn = GraphTurn(graph, request, pause, saved, calls, self._output_key, invalid_answer)
            return await turn.take(self._config, self._stream)

    def _checked(self, graph: Graph) -> Graph:
        if not isinstance(graph, Pregel):
            raise AgentError("LangGraphAdapter needs a compiled graph: call `.compile()` on it.")
        if self._output_key and self._output_key not in graph.channels:
            raise AgentError(f"Declare the output_key `{self._output_key}` in the graph's state.")
        for key, channel in graph.channels.items():
            if type(channel).__module__ in _NEEDS_OLD_CHECKPOINTS:
                kind = type(channel).__name__
                raise AgentError(f"`{key}` is a {kind}, which cannot pause. Give it a reducer.")
        return graph
