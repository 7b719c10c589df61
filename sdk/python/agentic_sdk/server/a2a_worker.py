"""Runs the agent for one A2A message, in the background, even if the caller disconnects."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack

from a2a.types import Message, Role, TaskState
from google.protobuf.json_format import ParseDict

from agentic_sdk.agent import AgenticAgent
from agentic_sdk.errors import AgentError, PlatformError
from agentic_sdk.exchange import Exchange, logger, question_of
from agentic_sdk.mcp_client import PlatformMCPClient
from agentic_sdk.server.a2a_input import IncomingMessage
from agentic_sdk.server.a2a_task import LiveTask
from agentic_sdk.tool_loop import CallsPending
from agentic_sdk.turns import AgentTurnResponse, new_id
from agentic_sdk.wire import DELEGATION_TOKEN_HEADER, GOVERNANCE, JsonObject, to_wire

_A2UI = {"mimeType": "application/json+a2ui"}


class TaskWorker:
    def __init__(
        self,
        agent: AgenticAgent,
        task: LiveTask,
        incoming: IncomingMessage,
        headers: Mapping[str, str],
        user_id: str | None,
        mcp_url: str | None,
    ):
        self._agent, self._task, self._incoming, self._headers = agent, task, incoming, headers
        self._mcp_url = mcp_url if DELEGATION_TOKEN_HEADER in headers else None
        session_id = incoming.governance.session_id or task.context_id
        self._exchange = Exchange(
            task.conversation, task, session_id, skills=incoming.governance.skills, user_id=user_id
        )

    def start(self) -> None:
        task, message = self._task, self._incoming.message
        # A caller that lost its connection looks for this id to learn that the message arrived.
        received = Message(message_id=message.message_id, role=Role.ROLE_USER, parts=message.parts)
        task.history = [*task.history, received]
        task.working = asyncio.create_task(self._run())

    async def _run(self) -> None:
        try:
            self._close(await self._ask())
        except CallsPending:
            self._pause("", awaiting="tool_calls")
        except AgentError as error:
            self._fail(str(error))
        except asyncio.CancelledError:
            self._fail("The agent's turn was cancelled from within, or its server is stopping.")
            raise
        except Exception:
            logger.exception("The task failed")
        finally:
            if self._task.is_working:
                self._fail("The agent's work broke off. Its own log may say why.")
            self._task.working = None

    async def _ask(self) -> AgentTurnResponse:
        exchange = self._exchange
        async with AsyncExitStack() as stack:
            if self._mcp_url:
                try:
                    mcp = PlatformMCPClient(self._mcp_url, headers=self._headers)
                    exchange.mcp = await stack.enter_async_context(mcp)
                    exchange.tools = await mcp.list_tools()
                except (PlatformError, ValueError) as error:
                    raise AgentError(f"The agent could not list its tools. {error}") from error
            return await exchange.ask(self._agent.on_a2a_message)

    def _close(self, response: AgentTurnResponse) -> None:
        if not response.messages:
            self._task.clear_artifact()
        if response.next_action == "done":
            self._set_status(TaskState.TASK_STATE_COMPLETED, "", state=self._state())
        elif response.next_action == "await_approval":
            self._pause(*question_of(response))
        else:
            raise AgentError("Over A2A, `on_a2a_message` must run its tool calls, not return them.")

    def _pause(self, text: str, envelopes: Sequence[JsonObject] = (), **more: str) -> None:
        more["continuation"] = self._exchange.conversation.model_dump_json(
            by_alias=True, exclude_none=True
        )
        self._set_status(TaskState.TASK_STATE_INPUT_REQUIRED, text, envelopes, **more)

    def _fail(self, cause: str) -> None:
        self._set_status(TaskState.TASK_STATE_FAILED, cause.encode(errors="replace").decode())

    def _state(self) -> str:
        return json.dumps(self._exchange.conversation.state)

    def _set_status(
        self, status: TaskState, text: str, envelopes: Sequence[JsonObject] = (), **governance: str
    ) -> None:
        usage = [to_wire(each) for each in self._exchange.usage]
        message = {
            "messageId": new_id(),
            "taskId": self._task.id,
            "contextId": self._task.context_id,
            "role": "ROLE_AGENT",
            "parts": [{"text": text}, *({"data": each, "metadata": _A2UI} for each in envelopes)],
            "metadata": {GOVERNANCE: {"usage": usage, **governance}},
            "extensions": [GOVERNANCE],
        }
        self._task.set_status(status, ParseDict(message, Message()))
