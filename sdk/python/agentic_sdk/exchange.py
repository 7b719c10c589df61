"""Handles one request to an agent. Per-caller data lives here and never on the shared agent."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

from pydantic import ValidationError

from agentic_sdk.conversation import Conversation
from agentic_sdk.errors import AgentError
from agentic_sdk.mcp_client import PlatformMCPClient
from agentic_sdk.surfaces.questions import PROMPT, surface_of
from agentic_sdk.turns import (
    AG_UI_INVOCATION,
    AgentMessage,
    AgentTurnRequest,
    AgentTurnResponse,
    ContextEntry,
    Skill,
    TokenUsage,
    Tool,
    new_id,
)
from agentic_sdk.wire import JsonObject

logger = logging.getLogger("agentic_sdk")

TurnResult: TypeAlias = AgentTurnResponse | JsonObject
Handler: TypeAlias = Callable[[AgentTurnRequest], Awaitable[TurnResult]]


class MessageSink(Protocol):
    """Receives the agent's messages as they stream."""

    def text(self, message_id: str, delta: str) -> None: ...

    def end(self, message_id: str) -> None: ...


@dataclass
class Exchange:
    conversation: Conversation
    sink: MessageSink
    session_id: str
    tools: list[Tool] = field(default_factory=list)
    skills: list[Skill] = field(default_factory=list)
    user_id: str | None = None
    over_ag_ui: bool = False
    page_context: list[ContextEntry] = field(default_factory=list)
    mcp: PlatformMCPClient | None = None
    usage: list[TokenUsage] = field(default_factory=list)
    last_message_id: str | None = None
    _streamed: list[str] = field(default_factory=list)

    def request(self) -> AgentTurnRequest:
        conversation = self.conversation
        request = AgentTurnRequest(
            messages=[message.model_copy() for message in conversation.messages],
            turn_number=conversation.turn_number,
            tool_results=conversation.results,
            context=conversation.context() | ({AG_UI_INVOCATION: True} if self.over_ag_ui else {}),
            tools=self.tools,
            skills=self.skills,
            page_context=self.page_context,
            session_id=self.session_id,
            user_id=self.user_id,
        )
        request._show, request._exchange = self._stream, self
        return request

    async def ask(self, handler: Handler) -> AgentTurnResponse:
        """Calls the handler and adds its response to the conversation. Raises only AgentError."""
        try:
            return self.add(response_of(await handler(self.request())))
        except AgentError:
            raise
        except Exception as error:
            logger.exception("The agent failed")
            # The error's text may contain a secret, and would reach users, the audit trail and
            # other agents.
            raise AgentError(
                f"The agent raised {type(error).__name__}. Its own log has the traceback."
            ) from error

    def add(self, response: AgentTurnResponse) -> AgentTurnResponse:
        messages = [message for message in response.messages if message.content]
        unseen = messages
        if streamed := "".join(self._streamed):
            self._end_message()
            unseen = [m for m in messages if m.content.strip() != streamed.strip()]
            messages = [AgentMessage(role="assistant", content=streamed), *unseen]
        for message in unseen:
            self._stream(message.content)
            self._end_message()
        response = response.model_copy(update={"messages": messages})
        used = response.token_usage or []
        self.usage += used if isinstance(used, list) else [used]
        self.conversation.add(response)
        return response

    def _stream(self, delta: str) -> None:
        if not self._streamed or self.last_message_id is None:
            self.last_message_id = new_id()
        self._streamed.append(delta)
        self.sink.text(self.last_message_id, delta)

    def _end_message(self) -> None:
        assert self.last_message_id
        self._streamed.clear()
        self.sink.end(self.last_message_id)


def response_of(returned: object) -> AgentTurnResponse:
    try:
        # Round-trip through JSON, so that the next turn gets the same values over AG-UI and A2A.
        as_json = AgentTurnResponse.model_validate(returned).model_dump_json()
        response = AgentTurnResponse.model_validate_json(as_json)
    except ValidationError as error:
        faults = (": ".join([*map(str, each["loc"]), each["msg"]]) for each in error.errors())
        raise AgentError(
            f"on_turn must return done(…), request_tools(…) or a pause. {'; '.join(faults)}."
        ) from None
    except ValueError as error:
        raise AgentError(f"A state patch and a call's arguments must be JSON. {error}") from None
    return response


def question_of(response: AgentTurnResponse) -> tuple[str, list[JsonObject]]:
    """Returns the prompt and the A2UI envelopes of a response that pauses the run."""
    said = response.messages[-1].content if response.messages else None
    prompt = str(response.state_patch.get(PROMPT) or said or "The agent needs your answer.")
    try:
        return prompt, surface_of(response.state_patch, prompt)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise AgentError(f"The pause's `hitl_options` make no surface: {error!r}") from None
