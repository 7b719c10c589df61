"""The interface between the turn runner and its drivers.

A segment is an agent's work from being called until it finishes or needs something, such as a tool
result or a person's answer.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple, Protocol, TypeAlias

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from orchestrator.domain.flows import FlowUpdate
from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.messages import Message, ToolCall
from orchestrator.domain.model import Model
from orchestrator.domain.page import PageInput

PAUSE_PREFIX = "hitl_"
"""The prefix of the keys in an agent's state that hold its question and a person's answer."""


@dataclass(frozen=True)
class MediaUsage:
    """What has a price of its own in a request with images or audio."""

    images: int = 0
    audio_seconds: float | None = None
    input_audio_tokens: int = 0
    input_image_tokens: int = 0
    output_image_tokens: int = 0


class Usage(Model):
    input_tokens: int = 0
    output_tokens: int = 0
    total_tokens: int = 0
    cached_input_tokens: int = 0
    cache_write_input_tokens: int = 0
    """Both cache counts are included in the input tokens, and have their own prices."""
    provider: str | None = None
    model: str | None = None
    cost_usd: float | None = None
    """The orchestrator computes this, never the agent. It is null if the price is unknown."""
    media: SkipJsonSchema[MediaUsage | None] = Field(None, exclude=True)
    """It serves to compute the cost, and is not stored."""


class Question(Model):
    """A question from an agent or a tool to a person. It is stored as a surface."""

    prompt: str
    envelopes: list[JsonObject]
    """Valid A2UI v0.9 messages."""
    response_schema: JsonObject | None = None
    tool_call_id: str | None = None
    """A call that the agent runs itself once it has the answer."""
    expires_at: datetime | None = None
    answer_joins_history: bool = False
    """Whether the answer is also added to the history that the agent receives.

    A framework that keeps its own history would put it in the wrong place, such as between a call
    and its result.
    """
    needs_surface_id: bool = False
    """The question draws several surfaces with buttons, so an answer must name one."""
    reply_to: JsonObject = {}
    """The data that the asking driver needs to route the answer back."""


@dataclass(frozen=True)
class Answer:
    question: Question
    response: JsonObject
    """The submitted envelope, with `respondedBy` and `respondedAt`."""


@dataclass(frozen=True)
class OfferedTool:
    name: str
    description: str
    parameters: JsonObject
    only_reads: bool = False
    output_schema: JsonObject | None = None


class AgentSkill(Model):
    name: str
    version: int
    instructions: str
    description: str | None = Field(None, exclude=True)


class TranscriptPosition(NamedTuple):
    """A position in a session's transcript."""

    run: int
    segment: int


@dataclass(frozen=True)
class SegmentRequest:
    run_id: str
    session_id: str
    number: int
    """The segment's number, starting from 1 in each run."""
    url: str
    headers: dict[str, str] = field(repr=False)
    messages: list[Message]
    state: Json
    tools: list[OfferedTool]
    answers: list[Answer]
    """One answer for each question of the previous segment."""
    skills: Sequence[AgentSkill] = ()
    cut: TranscriptPosition | None = None
    """Where the messages begin, if the memory window left out earlier ones."""
    page: PageInput | None = None


@dataclass(frozen=True)
class Segment:
    """An agent's response. If it waits for nothing, the run ends."""

    messages: list[Message]
    """Only new messages, with ids that are not in the transcript yet."""
    state: Json
    calls: list[ToolCall] = field(default_factory=list)
    """The calls in `messages` that the gateway must run, in order."""
    questions: list[Question] = field(default_factory=list)
    usage: list[Usage] = field(default_factory=list)
    awaits_own_calls: bool = False
    """The agent continues once the calls that it made through `/mcp` have settled."""
    course: FlowUpdate | None = None
    """How the flow continues. Only declarative agents set this."""

    @property
    def is_last(self) -> bool:
        if self.course:
            return self.course.is_done or self.course.failure is not None
        return not (self.calls or self.questions or self.awaits_own_calls)


AgentFaultCode: TypeAlias = Literal[
    "agent_unreachable",
    "agent_error",
    "agent_protocol_error",
    "agent_rejected",
    "agent_cancelled",
    "agent_auth_required",
    "delegation_incomplete",
    "delegation_failed",
]


class AgentFault(Exception):
    """The agent returned no segment. Only outages and protocol errors are retried."""

    def __init__(
        self,
        code: AgentFaultCode,
        message: str,
        usage: list[Usage] | None = None,
        *,
        retry_after: float = 0,
        progress: JsonObject | None = None,
        is_final: bool = False,
    ):
        super().__init__(message)
        self.code: AgentFaultCode = code
        self.message = message
        self.usage = usage or []
        self.retry_after = retry_after
        self.is_final = is_final
        self.progress = progress
        """State that the driver needs for its next attempt."""

    def with_message(self, message: str, usage: list[Usage] | None = None) -> "AgentFault":
        """Returns a copy with a new message, whose traceback does not hold the old one."""
        return AgentFault(
            self.code,
            message,
            usage or self.usage,
            retry_after=self.retry_after,
            progress=self.progress,
            is_final=self.is_final,
        )


EmitEvent: TypeAlias = Callable[[JsonObject], None]
"""Passes one AG-UI event to the run's readers, without waiting for them."""


class Driver(Protocol):
    async def next_segment(self, request: SegmentRequest, show: EmitEvent) -> Segment: ...
