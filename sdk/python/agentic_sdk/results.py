"""The shapes of the API's answers. A newer server may add keys."""

from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

JsonObject: TypeAlias = dict[str, Any]
Event: TypeAlias = JsonObject
"""An AG-UI event. Its `type` decides its other keys."""

RunStatus: TypeAlias = Literal[
    "queued", "running", "awaiting_input", "paused", "completed", "failed", "cancelled"
]
SurfaceStatus: TypeAlias = Literal["pending", "resolved", "expired", "cancelled"]


class Caller(TypedDict):
    id: str
    tenantId: str
    roles: list[str]
    groups: list[str]


class Configured(TypedDict):
    """What every configuration resource has."""

    id: str
    status: Literal["active", "requested"]
    ownerId: str
    createdAt: str
    updatedAt: str
    requestedChange: NotRequired[JsonObject | None]
    """What a developer has asked for, until an administrator approves it."""
    warnings: NotRequired[list[str]]


class Agent(Configured):
    name: str
    version: int
    riskClassification: str
    config: JsonObject
    hasAddress: bool
    canaryVersion: NotRequired[int | None]
    container: NotRequired[JsonObject]
    manifest: NotRequired[JsonObject]
    description: NotRequired[str]
    agUiUrl: NotRequired[str]
    a2aUrl: NotRequired[str]
    runtime: NotRequired[str]
    executionMode: NotRequired[str]
    limits: NotRequired[JsonObject]


class RegisteredTool(Configured):
    name: str
    callableName: str
    riskLevel: str
    mcpEndpoint: NotRequired[str]
    http: NotRequired[JsonObject]
    """The request of a tool that has no `mcpEndpoint`."""
    description: NotRequired[str]
    category: NotRequired[str]
    inputSchema: NotRequired[JsonObject]
    outputSchema: NotRequired[JsonObject]


class Grant(Configured):
    toolId: str
    agentId: str
    permissions: list[str]
    conditions: JsonObject


class Delegate(Configured):
    callerId: str
    agentId: str


class StoredSkill(Configured):
    name: str
    version: int
    instructions: str
    visibility: Literal["private", "tenant"]
    tags: list[str]
    description: NotRequired[str]
    category: NotRequired[str]


class SkillAssignment(Configured):
    agentId: str
    skillId: str
    version: NotRequired[int]


class Change(TypedDict):
    resource: str
    id: str
    action: Literal["created", "updated", "approved", "deleted", "unchanged", "skipped"]
    token: NotRequired[str | None]
    """A new user's token, shown this once."""


class Applied(TypedDict):
    changes: list[Change]
    warnings: list[str]


class ImportedAgent(TypedDict):
    id: str
    action: Literal["created", "updated", "unchanged", "skipped"]
    version: int


class ImportedAgents(Applied):
    """Its `changes` are the tools, grants and the like that the manifests need."""

    agents: list[ImportedAgent]


class ImportedSession(TypedDict):
    id: str
    action: Literal["created", "updated", "unchanged", "skipped"]


class ImportedSessions(TypedDict):
    sessions: list[ImportedSession]


class ImportedMemory(TypedDict):
    ids: list[str]
    added: int


class RunError(TypedDict):
    code: str
    message: str


class Usage(TypedDict):
    inputTokens: int
    outputTokens: int
    totalTokens: int
    costUsd: float | None


class Run(TypedDict):
    id: str
    agentId: str
    agentVersion: int
    sessionId: str
    parentRunId: str | None
    userId: str
    status: RunStatus
    cancelRequested: bool
    input: str
    output: str | None
    structuredOutput: Any
    """The JSON value, where the agent has an `outputSchema` or a result that is not text."""
    error: RunError | None
    usage: Usage
    traceId: str
    createdAt: str
    finishedAt: str | None
    erased: Literal["all_but_result", "all"] | None


class Session(TypedDict):
    id: str
    agentId: str
    ownerId: str
    userId: str
    title: str
    runs: int
    createdAt: str


class Message(TypedDict):
    id: str
    role: str
    content: NotRequired[str | list[JsonObject]]
    toolCalls: NotRequired[list[JsonObject]]
    toolCallId: NotRequired[str]
    error: NotRequired[str]
    metadata: NotRequired[JsonObject]


class ToolCall(TypedDict):
    name: str
    arguments: JsonObject


class Vote(TypedDict):
    userId: str
    decision: str
    reason: str | None
    at: str


class Surface(TypedDict):
    id: str
    runId: str
    rootRunId: str
    kind: Literal[
        "tool_approval", "outcome_unknown", "elicitation", "review", "agent", "client_tool"
    ]
    status: SurfaceStatus
    title: str
    envelopes: list[JsonObject]
    toolCall: ToolCall | None
    requestedBy: str
    chain: list[str]
    reasons: list[JsonObject]
    requirements: list[JsonObject]
    votes: list[Vote]
    decision: str | None
    createdAt: str
    expiresAt: str


class Version(TypedDict):
    version: int
    isLive: bool
    createdBy: str
    createdAt: str
    agent: JsonObject


class Difference(TypedDict):
    path: str
    before: Any
    after: Any
    lines: list[str] | None
    """For a text of several lines, a unified diff."""


class Differences(TypedDict):
    fromVersion: int
    toVersion: int
    rights: list[Difference]
    others: list[Difference]


class Stage(TypedDict):
    name: str
    status: Literal["pending", "running", "passed", "failed", "skipped", "overridden"]
    detail: str | None
    evaluationIds: list[str]
    runId: str | None
    """Of the run whose surface asks people."""
    startedAt: str | None
    finishedAt: str | None


class Release(TypedDict):
    id: str
    agentId: str
    version: int
    fromVersion: int
    ownerId: str
    status: Literal["running", "halted", "promoted", "failed", "rolled_back", "cancelled"]
    pipeline: JsonObject
    stages: list[Stage]
    createdAt: str
    finishedAt: str | None
    warnings: list[str]


class Container(TypedDict):
    version: int
    image: str
    state: str
    startedAt: str | None
    exitCode: int | None


class OutputLine(TypedDict):
    at: str
    stream: str
    text: str


class Dataset(Configured):
    name: str
    cases: list[JsonObject]


class Evaluation(TypedDict):
    id: str
    agentId: str
    agentVersion: int
    datasetId: str | None
    releaseId: str | None
    ownerId: str
    status: Literal["running", "completed", "cancelled"]
    liveReads: bool
    total: int
    passed: int
    failed: int
    passRate: float
    """In percent, of all its cases."""
    createdAt: str
    finishedAt: str | None


class Score(TypedDict):
    scorer: str
    passed: bool
    detail: str | None
    judgedBy: str | None
    """The model whose opinion this is."""


class CaseResult(TypedDict):
    scores: list[Score]
    conduct: dict[str, list[str]]
    errorCode: str | None
    costUsd: float | None
    seconds: float


class EvaluatedCase(TypedDict):
    id: str
    input: Any
    runId: str
    output: str | None
    passed: bool | None
    """None until it has been scored."""
    result: CaseResult | None


class CaseChange(TypedDict):
    id: str
    change: Literal["better", "worse", "same", "added", "removed"]
    before: EvaluatedCase | None
    after: EvaluatedCase | None
    newTools: list[str]
    newDenials: list[str]
    newApprovals: list[str]


class Comparison(TypedDict):
    before: Evaluation
    after: Evaluation
    cases: list[CaseChange]
    """The worse ones first."""


class AuditEvent(TypedDict):
    id: str
    type: str
    dimension: int
    runId: str | None
    actor: str
    at: str
    data: JsonObject


class Tokens(TypedDict):
    inputTokens: int
    outputTokens: int
    totalTokens: int


class Span(TypedDict):
    spanId: str
    parentSpanId: str | None
    kind: Literal["run", "segment", "tool", "wait"]
    name: str
    runId: str
    startedAt: str
    endedAt: str | None
    status: str
    error: str | None
    decision: str | None
    usage: Tokens | None
    attributes: dict[str, str | int]


class Trace(TypedDict):
    traceId: str
    spans: list[Span]
    """Depth first, from the run's own."""
    truncated: bool
