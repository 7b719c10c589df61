"""Runs one turn of an agent and streams it as AG-UI events."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator

from agentic_sdk.agent import AgenticAgent
from agentic_sdk.errors import AgentError
from agentic_sdk.exchange import Exchange, question_of
from agentic_sdk.server.agui_input import PROGRESS, RunInput
from agentic_sdk.turns import AgentTurnResponse, new_id
from agentic_sdk.wire import GOVERNANCE, JsonObject, to_wire


class _Texts:
    def __init__(self) -> None:
        self.events: asyncio.Queue[JsonObject | None] = asyncio.Queue()
        self._open: str | None = None

    def text(self, message_id: str, delta: str) -> None:
        if self._open != message_id:
            self._open = message_id
            self._put("START", message_id, role="assistant")
        self._put("CONTENT", message_id, delta=delta)

    def end(self, message_id: str) -> None:
        self._put("END", message_id)

    def _put(self, moment: str, message_id: str, **fields: str) -> None:
        self.events.put_nowait({"type": f"TEXT_MESSAGE_{moment}", "messageId": message_id} | fields)


def turn(
    agent: AgenticAgent, given: RunInput, user_id: str | None = None
) -> AsyncIterator[JsonObject]:
    """Returns the turn's events. Raises ValueError immediately if the input is invalid."""
    texts = _Texts()
    exchange = Exchange(
        given.conversation(),
        texts,
        given.thread_id,
        given.offered_tools(),
        given.skills(),
        user_id,
        over_ag_ui=True,
        page_context=given.page_context(),
    )
    return _events(agent, given, exchange, texts)


async def _events(
    agent: AgenticAgent, given: RunInput, exchange: Exchange, texts: _Texts
) -> AsyncIterator[JsonObject]:
    run = {"threadId": given.thread_id, "runId": given.run_id}
    yield {"type": "RUN_STARTED", **run, "protocolVersion": "1.0"}
    working = asyncio.create_task(exchange.ask(agent.on_a2a_message))
    working.add_done_callback(lambda _: texts.events.put_nowait(None))
    try:
        while event := await texts.events.get():
            yield event
        if working.cancelled():
            raise AgentError("The agent's turn was cancelled from within.")
        for event in list(_closing(exchange, working.result(), run)):
            yield event
    except AgentError as error:
        yield {"type": "RUN_ERROR", "message": str(error), "code": "agent_error"}
    finally:
        working.cancel()  # If the caller disconnected, nobody would get the answer.


def _closing(
    exchange: Exchange, response: AgentTurnResponse, run: JsonObject
) -> Iterator[JsonObject]:
    conversation, parent = exchange.conversation, exchange.last_message_id or new_id()
    for call in response.tool_calls:
        it = {"toolCallId": call.id}
        yield {
            "type": "TOOL_CALL_START",
            **it,
            "toolCallName": call.name,
            "parentMessageId": parent,
        }
        yield {"type": "TOOL_CALL_ARGS", **it, "delta": json.dumps(to_wire(call)["arguments"])}
        yield {"type": "TOOL_CALL_END", **it}

    call_ids = [call.id for call in response.tool_calls]
    state = conversation.model_dump(mode="json", include={"state"})["state"]
    if response.next_action != "done":
        state[PROGRESS] = {"turnNumber": conversation.turn_number, "callIds": call_ids}
        if conversation.initial_state:
            state[PROGRESS]["initialState"] = conversation.initial_state
    yield {"type": "STATE_SNAPSHOT", "snapshot": state}

    finished: JsonObject = {"type": "RUN_FINISHED", **run, "outcome": {"type": "success"}}
    if exchange.usage:
        finished["usage"] = [to_wire(each) for each in exchange.usage]
    if response.next_action == "await_approval":
        prompt, envelopes = question_of(response)
        for envelope in envelopes:
            yield {"type": "CUSTOM", "name": "a2ui", "value": envelope}
        interrupt = {"id": new_id(), "reason": "input_required", "message": prompt}
        finished["outcome"] = {"type": "interrupt", "interrupts": [interrupt]}
        finished["metadata"] = {GOVERNANCE: {"nextAction": "await_approval"}}
    elif call_ids:
        finished["outcome"]["pendingToolCallIds"] = call_ids
    yield finished
