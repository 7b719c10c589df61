"""LangChain: `create_agent(model, tools, middleware=[Governance()])`."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ToolCallRequest

from agentic_sdk.calls import Call, CallClient
from agentic_sdk.integrations._common import refuse_hosted
from agentic_sdk.integrations._interceptor import Interceptor
from agentic_sdk.integrations.langgraph import ToolCallWrapper

__all__ = ["Governance"]


class Governance(AgentMiddleware[Any, Any, Any]):
    """Sends each tool call through the gateway. List it last, so that it sees what finally runs.

    Tools named in `exempt` run unchecked. After `wait` seconds without a person's decision, the
    agent is interrupted.
    """

    def __init__(
        self,
        *,
        exempt: Iterable[str] = (),
        wait: float | None = None,
        on_waiting: Callable[[Call], Any] | None = None,
        client: CallClient | None = None,
    ):
        self._interceptor = Interceptor(exempt, wait, on_waiting, client)
        self._calls = ToolCallWrapper(self._interceptor)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        return self._calls.wrap(request, handler)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[..., Awaitable[Any]]
    ) -> Any:
        return await self._calls.awrap(request, handler)

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[..., Any]) -> Any:
        self._refuse_hosted(request)
        return handler(request)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[..., Awaitable[Any]]
    ) -> Any:
        self._refuse_hosted(request)
        return await handler(request)

    def _refuse_hosted(self, request: ModelRequest[Any]) -> None:
        # A dictionary with a schema only describes a function, whose calls come back to us.
        hosted = (
            str(tool.get("name") or tool.get("type") or next(iter(tool), tool))
            for tool in request.tools
            if isinstance(tool, dict)
            and not tool.keys() & {"function", "parameters", "input_schema"}
        )
        refuse_hosted(hosted, self._interceptor.exempt)
