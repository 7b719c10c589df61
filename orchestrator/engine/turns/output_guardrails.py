"""Applies guardrails to an agent's messages and questions, and to the arguments of its calls."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from orchestrator.domain import json
from orchestrator.domain.flows import FlowUpdate
from orchestrator.domain.guardrails import Clearance, Hit, Stage
from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.messages import Message, ToolCall
from orchestrator.domain.model import Model
from orchestrator.domain.segments import Segment
from orchestrator.engine.runs.tables import Run
from orchestrator.governance.guardrails import texts
from orchestrator.governance.guardrails.resources import applicable_guardrails
from orchestrator.governance.guardrails.screener import Screener
from orchestrator.governance.guardrails.stream_filter import StreamFilter
from orchestrator.governance.guardrails.tables import Guardrail

_EVENT_CONTENT = ("value", "content", "patch", "stepName", "activityType")


class ScreenedSegment(Model):
    """A segment after redaction, with what the guardrails found."""

    segment: Segment
    events: list[JsonObject] = []
    """The events that have not been streamed yet."""
    hits: list[Hit] = []
    clearances: dict[str, Clearance] = {}
    """This is keyed by the agent's own id for each call."""

    @property
    def content(self) -> list[Json]:
        return _content(self.segment, self.events)


async def screen_output(
    screener: Screener, run: Run, segment: Segment, stream_filter: StreamFilter
) -> ScreenedSegment:
    content = _content(segment, stream_filter.other_events)
    screened = await screener.screen(stream_filter.guardrails, Stage.OUTPUT, run.origin, content)
    changes = screened.redactions
    own = {call.id for call in _own_calls(segment)}
    messages = [_redacted(message, own, changes) for message in segment.messages]
    messages = _without_stale_reasoning(segment.messages, messages)
    questions = [
        question.model_copy(
            update={
                "prompt": texts.replace_texts(question.prompt, changes),
                "envelopes": texts.replace_texts(question.envelopes, changes),
                "response_schema": texts.replace_texts(question.response_schema, changes),
            }
        )
        for question in segment.questions
    ]
    others = [
        e | {key: texts.replace_texts(e[key], changes) for key in _written_by_agent(e)}
        for e in stream_filter.other_events
    ]
    course = _with_redacted_output(segment, messages)
    return ScreenedSegment(
        segment=replace(segment, messages=messages, questions=questions, course=course),
        events=[*stream_filter.remaining_events(messages), *others],
        hits=screened.hits,
    )


async def screen_arguments(
    screener: Screener, guardrails: Sequence[Guardrail], run: Run, screened: ScreenedSegment
) -> ScreenedSegment:
    """Checks arguments before they are stored, so redacted text reaches no transcript or stream."""
    calls: dict[str, ToolCall] = {}
    clearances = {}
    for call in screened.segment.calls:
        name, written = call.function.name, call.function.arguments
        if its_own := applicable_guardrails(guardrails, Stage.ARGUMENTS, run.chain, name):
            try:
                given, is_json = json.parse_exact(written), True
            except ValueError:
                given, is_json = written, False
            arguments, clearances[call.id] = await screener.screen_arguments(
                its_own, run.origin, name, given
            )
            if arguments != given:
                written = json.compact(arguments) if is_json else arguments
                calls[call.id] = _with_arguments(call, written)

    def swapped(declared: Sequence[ToolCall]) -> list[ToolCall]:
        return [calls.get(call.id, call) for call in declared]

    messages = [
        m.model_copy(update={"tool_calls": swapped(m.tool_calls)}) if m.tool_calls else m
        for m in screened.segment.messages
    ]
    segment = replace(screened.segment, messages=messages, calls=swapped(screened.segment.calls))
    return screened.model_copy(update={"segment": segment, "clearances": clearances})


def _with_redacted_output(segment: Segment, redacted: Sequence[Message]) -> FlowUpdate | None:
    """A transcript's timed words would still spell out what was redacted, so they are dropped."""
    course = segment.course
    if course is None or course.output_if_redacted is None:
        return course
    if (text := redacted[-1].text) == segment.messages[-1].text:
        return course
    output = json.compact({"text": text, **course.output_if_redacted})
    return course.model_copy(update={"output": output})


def _content(segment: Segment, events: Sequence[JsonObject]) -> list[Json]:
    messages, questions = segment.messages, segment.questions
    return [
        *texts.content_texts([[message.content, message.error] for message in messages]),
        *(message.metadata for message in messages),
        *(call.function.arguments for call in _own_calls(segment)),
        *(part for q in questions for part in (q.prompt, q.envelopes, q.response_schema)),
        *(event[key] for event in events for key in _written_by_agent(event)),
    ]


def _written_by_agent(event: JsonObject) -> list[str]:
    """Returns the event's fields that hold the agent's words. An activity keeps its agent's id."""
    own_id = ["messageId"] if event["type"].startswith("ACTIVITY_") else []
    return [key for key in (*_EVENT_CONTENT, *own_id) if key in event]


def _own_calls(segment: Segment) -> list[ToolCall]:
    """Returns the calls that the agent runs itself. Their arguments count as visible output."""
    ours = {call.id for call in segment.calls}
    return [c for message in segment.messages for c in message.tool_calls or () if c.id not in ours]


def _with_arguments(call: ToolCall, written: str) -> ToolCall:
    function = call.function.model_copy(update={"arguments": written})
    return call.model_copy(update={"function": function})


def _without_stale_reasoning(before: Sequence[Message], after: Sequence[Message]) -> list[Message]:
    """Encrypted reasoning still holds what was redacted, and a signature fits only the old text.

    One encrypted thought may have several summaries, which share a `partId`.
    """

    def thought(message: Message) -> str:
        return str((message.metadata or {}).get("partId") or message.id)

    stale = {thought(b) for a, b in zip(before, after, strict=True) if a.content != b.content}
    return [
        m.model_copy(update={"encrypted_value": None})
        if m.role == "reasoning" and thought(m) in stale
        else m
        for m in after
    ]


def _redacted(message: Message, own: Collection[str], changes: Mapping[str, str]) -> Message:
    calls = [
        _with_arguments(c, texts.replace_texts(c.function.arguments, changes)) if c.id in own else c
        for c in message.tool_calls or ()
    ]
    return message.model_copy(
        update={
            "content": texts.replace_content_texts(message.content, changes),
            "tool_calls": calls or None,
            "error": texts.replace_content_texts(message.error, changes),
            "metadata": texts.replace_texts(message.metadata, changes),
        }
    )
