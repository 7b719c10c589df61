"""Builds the AG-UI events that the orchestrator itself adds to a run's stream."""

from collections.abc import Iterable
from typing import Literal

from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.messages import Message
from orchestrator.domain.runs import AgentOutage, Failure, RunOutcome, RunStatus
from orchestrator.engine.runs.tables import Run

TERMINAL = ("RUN_FINISHED", "RUN_ERROR")


def run_started(run: Run) -> JsonObject:
    return {
        "type": "RUN_STARTED",
        "threadId": run.session_id,
        "runId": run.id,
        "protocolVersion": "1.0",
    }


def run_ended(run: Run, output: str | None) -> JsonObject:
    if run.error:
        return {"type": "RUN_ERROR", **run.error.dump()}
    usage = {
        "inputTokens": run.input_tokens,
        "outputTokens": run.output_tokens,
        "totalTokens": run.total_tokens,
    }
    return {
        "type": "RUN_FINISHED",
        "threadId": run.session_id,
        "runId": run.id,
        "outcome": {"type": "cancelled" if run.status is RunStatus.CANCELLED else "success"},
        "usage": [usage],
        **({} if output is None else {"result": output}),
    }


def waiting_for_agent(agent_id: str, outage: AgentOutage) -> JsonObject:
    value = {"agentId": agent_id, **outage.dump()}
    return {"type": "CUSTOM", "name": "waiting_for_agent", "value": value}


def subagent_started(child: Run, delegator: list[str], call_id: str | None) -> JsonObject:
    """`delegator` holds the id of the sub-agent run that started the child, or is empty for the
    root.
    """
    return {
        "type": "SUBAGENT_STARTED",
        "subagentRunId": child.id,
        "name": child.agent_id,
        **({"parentSubagentRunId": delegator[0]} if delegator else {}),
        **({"parentToolCallId": call_id} if call_id else {}),
    }


def subagent_ended(child: Run, verdict: RunOutcome) -> JsonObject:
    if verdict.status is RunStatus.COMPLETED:
        return {"type": "SUBAGENT_FINISHED", "subagentRunId": child.id, "result": verdict.output}
    error = verdict.error or Failure(code="cancelled", message="The run was cancelled.")
    return {"type": "SUBAGENT_ERROR", "subagentRunId": child.id, **error.dump()}


def phase(run: Run, moment: Literal["STARTED", "FINISHED"]) -> Iterable[JsonObject]:
    if run.assignment and run.assignment.phase:
        yield {"type": f"STEP_{moment}", "stepName": run.assignment.phase}


def text_message(message: Message) -> Iterable[JsonObject]:
    """Yields the events for a complete message that was not streamed."""
    if message.text:
        yield {
            "type": "TEXT_MESSAGE_START",
            "messageId": message.id,
            "role": "assistant",
            **({"metadata": {"interim": True}} if "interim" in (message.metadata or {}) else {}),
        }
        yield {"type": "TEXT_MESSAGE_CONTENT", "messageId": message.id, "delta": message.text}
        yield {"type": "TEXT_MESSAGE_END", "messageId": message.id}


def calls_declared(message: Message) -> Iterable[JsonObject]:
    for call in message.tool_calls or ():
        yield {
            "type": "TOOL_CALL_START",
            "toolCallId": call.id,
            "toolCallName": call.function.name,
            "parentMessageId": message.id,
        }
        yield {"type": "TOOL_CALL_ARGS", "toolCallId": call.id, "delta": call.function.arguments}
        yield {"type": "TOOL_CALL_END", "toolCallId": call.id}


def call_result(message: Message) -> JsonObject:
    return {
        "type": "TOOL_CALL_RESULT",
        "messageId": message.id,
        "toolCallId": message.tool_call_id,
        "content": message.content,
        "role": "tool",
        **({"metadata": {"error": message.error}} if message.error else {}),
    }


def state_snapshot(state: Json) -> JsonObject:
    return {"type": "STATE_SNAPSHOT", "snapshot": state}


def messages_snapshot(messages: Iterable[Message]) -> JsonObject:
    return {"type": "MESSAGES_SNAPSHOT", "messages": [message.dump() for message in messages]}
