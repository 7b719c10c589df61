"""A segment is one stretch of an agent's work: from being called to needing something."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple, Protocol, TypeAlias

from pydantic import Field

from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.messages import Message, ToolCall
from orchestrator.domain.model import Model
from orchestrator.domain.steps import Course

PAUSE_PREFIX = "hitl_"
"""Of the keys in an agent's state that hold its question, and a person's answer."""


class Usage(Model):
    input_tokens: int = 0
    output_tokens: int = 0
    total_tokens: int = 0
    cached_input_tokens: int = 0
    cache_write_input_tokens: int = 0
    """Both are part of the input tokens, and have prices of their own."""
    provider: str | None = None
    model: str | None = None
    cost_usd: float | None = None
    """Never taken from the agent. Null where the price is unknown."""


class Question(Model):
    """Something that an agent or a tool asks a person. It becomes a surface."""

    prompt: str
    envelopes: list[JsonObject]
    """Valid A2UI v0.9."""
    response_schema: JsonObject | None = None
    tool_call_id: str | None = None
    """A call that the agent runs itself once it has the answer."""
    expires_at: datetime | None = None
    answer_joins_history: bool = False
    """Whether the agent too gets the answer's line. A framework that keeps its own history would
    put it in the wrong place, such as between a call and its result."""
    needs_surface_id: bool = False
    """It draws several surfaces with buttons, and an answer must say which it is for."""
    reply_to: JsonObject = {}
    """Whatever the asker's driver needs to route the answer back."""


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


class GivenSkill(Model):
    name: str
    version: int
    instructions: str
    description: str | None = Field(None, exclude=True)


class Place(NamedTuple):
    """In a session's transcript."""

    run: int
    segment: int


@dataclass(frozen=True)
class SegmentRequest:
    run_id: str
    session_id: str
    number: int
    """Counts from 1 in each run."""
    url: str
    headers: dict[str, str] = field(repr=False)
    messages: list[Message]
    state: Json
    tools: list[OfferedTool]
    answers: list[Answer]
    """One for each question of the segment before."""
    skills: Sequence[GivenSkill] = ()
    cut: Place | None = None
    """Where a window has left out the earlier messages."""


@dataclass(frozen=True)
class Segment:
    """A segment that waits for nothing ends the run."""

    messages: list[Message]
    """Additions only, with ids that the transcript does not hold yet."""
    state: Json
    calls: list[ToolCall] = field(default_factory=list)
    """Those of the messages' calls that the gateway is to run, in order."""
    questions: list[Question] = field(default_factory=list)
    usage: list[Usage] = field(default_factory=list)
    awaits_own_calls: bool = False
    """The agent is to be continued once the calls that it made through `/mcp` have settled."""
    course: Course | None = None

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
    """No segment came. Only an agent that is unreachable or breaks its protocol is tried again."""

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
        """The driver's notes for its next attempt."""

    def reworded(self, message: str, usage: list[Usage] | None = None) -> "AgentFault":
        """A copy whose traceback does not hold the old message."""
        return AgentFault(
            self.code,
            message,
            usage or self.usage,
            retry_after=self.retry_after,
            progress=self.progress,
            is_final=self.is_final,
        )


Show: TypeAlias = Callable[[JsonObject], None]
"""Passes one AG-UI event to the run's readers, without waiting for them."""


class Driver(Protocol):
    async def next_segment(self, request: SegmentRequest, show: Show) -> Segment: ...
