"""The API's response types. `make openapi` generates this file, so do not edit it."""
# ruff: noqa: E501

from typing import Any, Literal, NotRequired, TypeAlias, TypedDict


class AgentOutage(TypedDict):
    attempts: int
    cause: str
    retryAt: str
    since: str
    until: str


class AllowedUsers(TypedDict):
    groups: NotRequired[list[str]]
    users: NotRequired[list[str]]


class Approvers(TypedDict):
    groups: NotRequired[list[str]]
    users: NotRequired[list[str]]


class Argument(TypedDict):
    beforeEdit: str | None
    description: str | None
    name: str
    options: list[str]
    required: bool
    type: str | None
    value: str | None


ArgumentKind: TypeAlias = Literal[
    "path", "url", "email", "shell", "sql", "directory", "searchPath", "glob", "patch", "code"
]


class ArtifactPart(TypedDict):
    artifactId: str
    metadata: NotRequired[dict[str, Any] | None]
    type: Literal["image", "audio", "video", "document", "file"]


class AuditEvent(TypedDict):
    actor: str
    at: str
    data: dict[str, Any]
    dimension: int
    id: str
    runId: str | None
    type: str


CallError: TypeAlias = Literal[
    "unknown_tool",
    "invalid_arguments",
    "denied",
    "rejected",
    "expired",
    "blocked",
    "rate_limited",
    "tool_error",
    "tool_unavailable",
    "timeout",
    "result_too_large",
    "outcome_unknown",
    "cancelled",
    "delegation_incomplete",
    "delegation_failed",
]


class Callback(TypedDict):
    name: str
    """What the endpoint calls the tool."""
    secret: str
    """The name of the credential that signs each request."""


class Change(TypedDict):
    action: Literal["created", "updated", "approved", "deleted", "unchanged"]
    id: str
    resource: str
    token: NotRequired[str | None]


Choice: TypeAlias = Literal[
    "approved",
    "rejected",
    "edited",
    "succeeded",
    "failed",
    "retry",
    "answered",
    "declined",
    "dismissed",
    "connected",
    "overtaken",
]


class ClientCredentials(TypedDict):
    audience: NotRequired[str | None]
    cacheTtl: NotRequired[int | None]
    clientId: str
    clientSecret: str
    credsLocation: NotRequired[Literal["basic_header", "body"]]
    refreshOn: NotRequired[list[Literal[400, 401, 403, 419, 440, 498]]]
    resource: NotRequired[str | None]
    scope: NotRequired[str | None]
    tokenUrl: str
    type: Literal["oauth2_client_credentials"]


class ClientTool(TypedDict):
    description: NotRequired[str]
    inputSchema: NotRequired[dict[str, Any]]
    name: str
    timeoutMs: NotRequired[int]


class ConditionChange(TypedDict):
    after: Any
    before: Any
    name: str


class Conduct(TypedDict):
    called: NotRequired[list[str]]
    denied: NotRequired[list[str]]
    neededApproval: NotRequired[list[str]]


class ConnectView(TypedDict):
    per: Literal["user", "tenant"]
    server: str
    url: str


class Container(TypedDict):
    exitCode: int | None
    image: str
    startedAt: str | None
    state: str
    version: int


class ContainerSpec(TypedDict):
    cpus: NotRequired[float]
    env: NotRequired[dict[str, str]]
    image: str
    """REGISTRY/NAME with a :tag or an @digest."""
    memoryMb: NotRequired[int]
    port: NotRequired[int]


class DataSource(TypedDict):
    mimeType: str
    type: Literal["data"]
    value: str


class Deployment(TypedDict):
    deployer: str
    rollback: NotRequired[bool]
    timestamp: str
    version: int


class Difference(TypedDict):
    after: Any
    before: Any
    lines: list[str] | None
    path: str


class Differences(TypedDict):
    fromVersion: int
    others: list[Difference]
    rights: list[Difference]
    toVersion: int


class EarlierCall(TypedDict):
    agentId: str
    arguments: str | None
    error: CallError | None
    status: Literal["succeeded", "failed", "waiting", "running"]
    tool: str


Erased: TypeAlias = Literal["all_but_result", "all"]


class Escalation(TypedDict):
    afterSeconds: float
    approvers: Approvers


EvaluationStatus: TypeAlias = Literal["running", "completed", "cancelled"]


class Expectations(TypedDict):
    contains: NotRequired[list[str] | None]
    """In any letter case."""
    judge: NotRequired[str | None]
    """What a model is to check."""
    maxCostUsd: NotRequired[float | None]
    maxSeconds: NotRequired[float | None]
    outputSchema: NotRequired[dict[str, Any] | None]
    pattern: NotRequired[str | None]
    toolsCalled: NotRequired[list[str] | None]
    toolsNotCalled: NotRequired[list[str] | None]


class Exported(TypedDict):
    resources: dict[str, list[dict[str, Any]]]
    """As a file has them: a secret is `${NAME:keep}`, and a plain `${` is `$${`."""
    variables: list[str]


class FieldChange(TypedDict):
    after: NotRequired[Any]
    before: NotRequired[Any]
    path: list[str | int]


class FunctionCall(TypedDict):
    arguments: str
    name: str


class ImportedAgent(TypedDict):
    action: Literal["created", "updated", "unchanged", "skipped"]
    id: str
    version: int


class ImportedAgents(TypedDict):
    agents: list[ImportedAgent]
    changes: list[Change]
    warnings: list[str]


class ImportedMemory(TypedDict):
    added: int
    ids: list[str]


class ImportedSession(TypedDict):
    action: Literal["created", "updated", "unchanged", "skipped"]
    id: str


class ImportedSessions(TypedDict):
    sessions: list[ImportedSession]


class ItemChange(TypedDict):
    fields: list[FieldChange]
    id: str
    index: NotRequired[int | None]
    """Its place in the request's list, if it is listed."""
    resource: str


class Limits(TypedDict):
    maxCostUsd: NotRequired[float | None]
    maxDelegationDepth: NotRequired[int]
    maxSteps: NotRequired[int]
    maxTokens: NotRequired[int | None]
    retrySeconds: NotRequired[float]
    timeoutSeconds: NotRequired[float]


class MessageToolCall(TypedDict):
    encryptedValue: NotRequired[str | None]
    function: FunctionCall
    id: str
    type: NotRequired[Literal["function"]]


class ModelSpec(TypedDict):
    baseUrl: NotRequired[str | None]
    name: str
    provider: str


class ModelUsage(TypedDict):
    cacheWriteInputTokens: NotRequired[int]
    cachedInputTokens: NotRequired[int]
    costUsd: NotRequired[float | None]
    inputTokens: NotRequired[int]
    model: NotRequired[str | None]
    outputTokens: NotRequired[int]
    provider: NotRequired[str | None]
    totalTokens: NotRequired[int]


class Need(TypedDict):
    approvals: int
    description: str
    quorum: int


class Note(TypedDict):
    argument: NotRequired[str | None]
    fact: str
    text: str


class OutputLine(TypedDict):
    at: str
    stream: Literal["stdout", "stderr"]
    text: str


class Pipeline(TypedDict):
    autoRollbackOnFailure: NotRequired[bool]
    canaryMinRuns: NotRequired[int]
    canaryPercent: NotRequired[float]
    canaryTimeoutSeconds: NotRequired[float]
    canaryTolerance: NotRequired[float]
    """By how many points its failure rate may pass the live one's."""
    evalSuiteId: NotRequired[str | None]
    """A dataset."""
    evalThreshold: NotRequired[float]
    signOff: NotRequired[bool | str]
    """True for administrators, or a policy's name."""
    skipStages: NotRequired[
        list[Literal["contract_check", "evaluation", "behavior_check", "sign_off", "canary"]]
    ]


class Preview(TypedDict):
    fetchedAt: NotRequired[str | None]
    policy: str
    status: Literal["not_fetched", "running", "slow", "ready", "failed"]
    text: NotRequired[str | None]
    tool: str


Purpose: TypeAlias = Literal["input", "output", "tool_result"]


class RateLimit(TypedDict):
    calls: int
    perSeconds: float


class Reason(TypedDict):
    approvalPolicy: NotRequired[str | None]
    cedar: NotRequired[str | None]
    message: str
    policy: NotRequired[str | None]
    rule: Literal[
        "policy",
        "grant",
        "risk_class",
        "unknown_outcome",
        "edit",
        "guardrail",
        "step",
        "tool_change",
    ]


ReleaseStage: TypeAlias = Literal[
    "start",
    "contract_check",
    "evaluation",
    "behavior_check",
    "sign_off",
    "authorisation",
    "canary",
    "promotion",
]
"""The stages of a release, in order."""


ReleaseStatus: TypeAlias = Literal[
    "running", "halted", "promoted", "failed", "rolled_back", "cancelled"
]


class Requirement(TypedDict):
    admins: NotRequired[bool]
    allowEdit: NotRequired[bool]
    allowStanding: NotRequired[bool]
    approvers: Approvers
    escalation: NotRequired[list[Escalation]]
    excludeRequester: NotRequired[bool]
    expiresInSeconds: NotRequired[float]
    hideConversation: NotRequired[bool]
    policy: NotRequired[str | None]
    quorum: NotRequired[int]


class Retention(TypedDict):
    artifactTtlSeconds: NotRequired[float | None]
    """How long output files last, whatever the mode."""
    graceSeconds: NotRequired[float]
    """How long it keeps what the mode does not."""
    mode: NotRequired[Literal["session", "result", "none"]]
    ttlSeconds: NotRequired[float | None]
    """How long an idle session keeps anything."""


Role: TypeAlias = Literal["user", "service", "developer", "auditor", "admin"]


class RunError(TypedDict):
    code: str
    message: str


RunProtocol: TypeAlias = Literal["ag-ui", "a2a", "call", "manifest", "record"]
"""How a run gets its segments."""


RunStatus: TypeAlias = Literal[
    "queued", "running", "awaiting_input", "paused", "completed", "failed", "cancelled"
]


class Score(TypedDict):
    detail: str | None
    judgedBy: str | None
    passed: bool
    scorer: str


class Session(TypedDict):
    agentId: str
    createdAt: str
    id: str
    ownerId: str
    runs: int
    title: str
    userId: str


class Stage(TypedDict):
    detail: str | None
    evaluationIds: list[str]
    finishedAt: str | None
    name: ReleaseStage
    runId: str | None
    startedAt: str | None
    status: Literal["pending", "running", "passed", "failed", "skipped", "overridden"]


Status: TypeAlias = Literal["active", "requested"]


class StoredSkill(TypedDict):
    category: NotRequired[str | None]
    createdAt: str
    description: NotRequired[str | None]
    id: str
    instructions: str
    name: str
    ownerId: str
    requestedChange: NotRequired[dict[str, Any] | None]
    status: Status
    tags: list[str]
    updatedAt: str
    version: int
    visibility: Literal["private", "tenant"]
    warnings: NotRequired[list[str] | None]


class Story(TypedDict):
    agentSaid: str | None
    earlierCalls: list[EarlierCall]
    earlierCallsOmitted: int


SurfaceKind: TypeAlias = Literal[
    "tool_approval", "outcome_unknown", "agent", "elicitation", "review", "client_tool", "connect"
]


SurfaceStatus: TypeAlias = Literal["pending", "resolved", "expired", "cancelled"]


class TextPart(TypedDict):
    text: str
    type: Literal["text"]


class TokenExtraction(TypedDict):
    expiresPath: NotRequired[str | None]
    responseFormat: NotRequired[Literal["json", "text"]]
    tokenPath: NotRequired[str]


class TokenFetch(TypedDict):
    body: NotRequired[dict[str, Any] | None]
    bodyType: NotRequired[Literal["json", "form", "query"]]
    headers: NotRequired[dict[str, str] | None]
    method: NotRequired[Literal["GET", "POST", "PUT", "PATCH", "DELETE"]]
    params: NotRequired[dict[str, Any] | None]
    """Each fills the URL's slot of that name, or else joins the query."""
    url: str


class TokenPlace(TypedDict):
    format: NotRequired[str | None]
    location: NotRequired[Literal["header", "query"]]
    name: NotRequired[str]


class Tokens(TypedDict):
    inputTokens: int
    outputTokens: int
    totalTokens: int


class ToolCall(TypedDict):
    arguments: dict[str, Any]
    name: str


class UrlSource(TypedDict):
    mimeType: NotRequired[str | None]
    type: Literal["url"]
    value: str


class Usage(TypedDict):
    costUsd: float | None
    inputTokens: int
    outputTokens: int
    totalTokens: int


class Version(TypedDict):
    agent: dict[str, Any]
    createdAt: str
    createdBy: str
    hasAddress: bool
    isLive: bool
    isRolledBack: bool
    version: int


class Vote(TypedDict):
    at: str
    counts: NotRequired[bool]
    decision: Choice
    reason: str | None
    userId: str


class Agent(TypedDict):
    a2aUrl: NotRequired[str | None]
    agUiUrl: NotRequired[str | None]
    allowedUsers: NotRequired[AllowedUsers | None]
    """If set, only they and administrators may use the agent."""
    canaryVersion: NotRequired[int | None]
    config: dict[str, Any]
    container: NotRequired[ContainerSpec | None]
    createdAt: str
    description: NotRequired[str | None]
    executionMode: NotRequired[str | None]
    hasAddress: bool
    headers: NotRequired[dict[str, str] | None]
    id: str
    keyAddresses: list[str]
    """Those of its models' `baseUrl` that are sent a key."""
    limits: Limits
    manifest: NotRequired[dict[str, Any] | None]
    name: str
    ownerId: str
    requestedChange: NotRequired[dict[str, Any] | None]
    retention: NotRequired[Retention | None]
    riskClassification: Literal["supervised", "semi-autonomous", "autonomous"]
    runtime: NotRequired[str | None]
    status: Status
    tags: list[str]
    """Policy reads them as `principal.tags`. An administrator decides them."""
    toolListing: Literal["auto", "all", "search"]
    """Whether `/mcp` lists all its tools, or two that search and call them. `auto` searches if it has more than 100."""
    trustUserMessage: bool
    """Whether the `userMessage` that its keys send counts as what the user wrote. Only an administrator can turn it on."""
    unreviewedAddresses: list[str]
    """Chosen by a developer, so reached only on the public internet. An administrator approves one by removing it."""
    updatedAt: str
    version: int
    versionHistory: NotRequired[list[Deployment] | None]
    warnings: NotRequired[list[str] | None]


class Applied(TypedDict):
    changes: list[Change]
    diff: NotRequired[list[ItemChange] | None]
    notCompared: NotRequired[list[str] | None]
    """The fields that a dry run took to be unchanged, for lack of a secret."""
    warnings: list[str]


class Artifact(TypedDict):
    createdAt: str
    expiresAt: str | None
    filename: str | None
    id: str
    mediaType: str
    ownerId: str
    purpose: Purpose
    runId: str | None
    sha256: str
    sizeBytes: int
    userId: str


class BulkResult(TypedDict):
    code: str | None
    decision: Choice | None
    detail: str | None
    id: str
    status: int


class Caller(TypedDict):
    groups: list[str]
    id: str
    roles: list[Role]
    tenantId: str


class CaseResult(TypedDict):
    conduct: Conduct
    costUsd: float | None
    errorCode: str | None
    scores: list[Score]
    seconds: float


class Conditions(TypedDict):
    approvalPolicy: NotRequired[str | None]
    rateLimit: NotRequired[RateLimit | None]
    requireApproval: NotRequired[bool]


class Delegate(TypedDict):
    agentId: str
    callerId: str
    createdAt: str
    id: str
    ownerId: str
    requestedChange: NotRequired[dict[str, Any] | None]
    status: Status
    updatedAt: str
    warnings: NotRequired[list[str] | None]


class EvaluatedCase(TypedDict):
    id: str
    input: Any
    output: str | None
    passed: bool | None
    result: CaseResult | None
    runId: str


class Evaluation(TypedDict):
    agentId: str
    agentVersion: int
    createdAt: str
    datasetId: str | None
    failed: int
    finishedAt: str | None
    id: str
    isBaseline: bool
    liveReads: bool
    ownerId: str
    passRate: float
    passed: int
    releaseId: str | None
    status: EvaluationStatus
    total: int


class Grant(TypedDict):
    agentId: str
    conditions: Conditions
    createdAt: str
    id: str
    ownerId: str
    permissions: list[Literal["read", "execute", "write"]]
    requestedChange: NotRequired[dict[str, Any] | None]
    status: Status
    toolId: str
    updatedAt: str
    warnings: NotRequired[list[str] | None]


class InboxEntry(TypedDict):
    agentId: str
    expiresAt: str
    id: str
    kind: SurfaceKind
    preview: str
    requestedBy: str
    selectable: bool
    toolName: str | None


class MediaPart(TypedDict):
    metadata: NotRequired[dict[str, Any] | None]
    source: DataSource | UrlSource
    type: Literal["image", "audio", "video", "document"]


class Message(TypedDict):
    content: NotRequired[str | list[dict[str, Any]] | None]
    encryptedValue: NotRequired[str | None]
    error: NotRequired[str | None]
    id: str
    metadata: NotRequired[dict[str, Any] | None]
    name: NotRequired[str | None]
    role: Literal["developer", "system", "user", "assistant", "tool", "reasoning"]
    toolCallId: NotRequired[str | None]
    toolCalls: NotRequired[list[MessageToolCall] | None]


class RegisteredFunction(TypedDict):
    action: Literal["created", "updated", "approved", "shared", "kept", "unchanged"]
    """`shared`: it uses an equal tool that was there already. `kept`: the tool differs, and is not this program's to change."""
    changes: list[str]
    name: str
    requireApproval: bool
    status: Status
    """`requested` while anything waits for an administrator."""


class RegisteredFunctions(TypedDict):
    agentId: str
    agentKey: str | None
    """A new key, which is shown only this once."""
    functions: list[RegisteredFunction]
    warnings: list[str]


class Release(TypedDict):
    agentId: str
    createdAt: str
    finishedAt: str | None
    fromVersion: int
    id: str
    isLive: bool
    ownerId: str
    pipeline: Pipeline
    stages: list[Stage]
    status: ReleaseStatus
    version: int
    warnings: list[str]


class Run(TypedDict):
    agentId: str
    agentVersion: int
    cancelRequested: bool
    chain: list[str]
    contentWithheld: NotRequired[bool]
    createdAt: str
    erased: Erased | None
    error: RunError | None
    evaluationId: str | None
    finishedAt: str | None
    handedTo: NotRequired[list[str]]
    id: str
    input: str | list[dict[str, Any]]
    output: str | None
    parentRunId: str | None
    protocol: RunProtocol
    retriedAs: str | None
    retryOf: str | None
    rootRunId: str
    scheduleId: NotRequired[str | None]
    sessionId: str
    status: RunStatus
    step: str | None
    structuredOutput: Any
    traceId: str
    usage: Usage
    usageByModel: list[ModelUsage]
    userId: str
    waitingForAgent: AgentOutage | None


class SkillAssignment(TypedDict):
    agentId: str
    createdAt: str
    id: str
    ownerId: str
    requestedChange: NotRequired[dict[str, Any] | None]
    skillId: str
    status: Status
    updatedAt: str
    version: NotRequired[int | None]
    warnings: NotRequired[list[str] | None]


class Span(TypedDict):
    attributes: dict[str, str | int]
    decision: str | None
    endedAt: str | None
    error: str | None
    kind: Literal["run", "segment", "tool", "wait"]
    name: str
    parentSpanId: str | None
    runId: str
    spanId: str
    startedAt: str
    status: str
    usage: Tokens | None


class Surface(TypedDict):
    canEdit: bool
    canStand: bool
    chain: list[str]
    clientGoneAt: str | None
    connect: NotRequired[ConnectView | None]
    createdAt: str
    decision: Choice | None
    envelopes: list[dict[str, Any]]
    expiresAt: str
    id: str
    kind: SurfaceKind
    notes: NotRequired[list[Note]]
    originalArguments: NotRequired[dict[str, Any] | None]
    reasons: list[Reason]
    request: NotRequired[str | None]
    requestedBy: str
    requirements: list[Requirement]
    rootRunId: str
    runId: str
    status: SurfaceStatus
    title: str
    toolCall: ToolCall | None
    votes: list[Vote]


class TokenExchange(TypedDict):
    apply: NotRequired[TokenPlace]
    cacheTtl: NotRequired[int | None]
    extract: NotRequired[TokenExtraction]
    refreshOn: NotRequired[list[Literal[400, 401, 403, 419, 440, 498]]]
    request: TokenFetch
    type: Literal["token_exchange"]


class Trace(TypedDict):
    spans: list[Span]
    traceId: str
    truncated: bool


class Briefing(TypedDict):
    answer: str | None
    arguments: list[Argument]
    canAnswer: bool
    held: str | None
    needs: list[Need]
    nextId: str | None
    previews: list[Preview]
    riskLevel: Literal["low", "medium", "high", "critical"] | None
    story: Story | None
    surface: Surface
    through: str | None
    toolDescription: str | None


class Case(TypedDict):
    answers: NotRequired[list[dict[str, Any]]]
    """To its questions, in order."""
    approve: NotRequired[bool]
    """What approvers say."""
    contains: NotRequired[list[str] | None]
    """In any letter case."""
    expected: NotRequired[Any]
    fromRun: NotRequired[str | None]
    """The run that it copies, and is erased with."""
    id: NotRequired[str | None]
    input: str | list[TextPart | MediaPart | ArtifactPart] | dict[str, Any]
    judge: NotRequired[str | None]
    """What a model is to check."""
    maxCostUsd: NotRequired[float | None]
    maxSeconds: NotRequired[float | None]
    outputSchema: NotRequired[dict[str, Any] | None]
    pattern: NotRequired[str | None]
    toolResults: NotRequired[dict[str, Any]]
    toolsCalled: NotRequired[list[str] | None]
    toolsNotCalled: NotRequired[list[str] | None]


class CaseChange(TypedDict):
    after: EvaluatedCase | None
    before: EvaluatedCase | None
    change: Literal["better", "worse", "same", "added", "removed", "changed"]
    changedFields: list[str]
    id: str
    newApprovals: list[str]
    newDenials: list[str]
    newTools: list[str]


class Comparison(TypedDict):
    after: Evaluation
    before: Evaluation
    cases: list[CaseChange]
    conditions: list[ConditionChange]
    reconfigured: list[str]


class Dataset(TypedDict):
    cases: list[Case]
    clientTools: NotRequired[list[ClientTool]]
    createdAt: str
    description: NotRequired[str | None]
    expect: NotRequired[Expectations]
    """Of a case that does not say."""
    id: str
    judgeModel: NotRequired[ModelSpec | None]
    liveReads: NotRequired[bool]
    """Whether tools that only read run for real."""
    match: NotRequired[Literal["exact", "contains", "judge"]]
    """How a reply is compared with `expected`."""
    name: str
    ownerId: str
    requestedChange: NotRequired[dict[str, Any] | None]
    status: Status
    toolResults: NotRequired[dict[str, Any]]
    updatedAt: str
    warnings: NotRequired[list[str] | None]


class HistoryEntry(TypedDict):
    decision: Choice | None
    entry: InboxEntry
    reason: str | None
    status: SurfaceStatus
    vote: Choice
    votedAt: str


class HttpRequest(TypedDict):
    auth: NotRequired[ClientCredentials | TokenExchange | None]
    body: NotRequired[dict[str, Any] | None]
    bodyType: NotRequired[Literal["json", "form", "query"]]
    callback: NotRequired[Callback | None]
    headers: NotRequired[dict[str, str] | None]
    method: NotRequired[Literal["GET", "POST", "PUT", "PATCH", "DELETE"]]
    params: NotRequired[dict[str, Any] | None]
    """Each fills the URL's slot of that name, or else joins the query."""
    url: str


class RegisteredTool(TypedDict):
    argumentKinds: dict[str, ArgumentKind]
    """What each named argument holds, such as `{source: path, to: email}`."""
    baseDirectory: NotRequired[str | None]
    """The absolute path of the folder in which its relative paths start."""
    callableName: str
    category: NotRequired[str | None]
    createdAt: str
    description: NotRequired[str | None]
    http: NotRequired[HttpRequest | None]
    id: str
    idempotent: bool
    inputSchema: NotRequired[dict[str, Any] | None]
    maxRetries: NotRequired[int | None]
    """How often a call is sent again, where that is safe. By default 4."""
    mcpEndpoint: NotRequired[str | None]
    name: str
    outputSchema: NotRequired[dict[str, Any] | None]
    ownerId: str
    requestedChange: NotRequired[dict[str, Any] | None]
    riskLevel: Literal["low", "medium", "high", "critical"]
    runsIn: NotRequired[Literal["caller"] | None]
    """With `caller`, the agent's own program runs it, once `POST /api/calls` says so. It needs an `inputSchema`."""
    status: Status
    tags: list[str]
    """Policy reads them as `resource.tags`."""
    timeoutSeconds: float
    trustedResult: bool | list[str]
    """The parts of its results that no outsider can write: `true` for all, or JSONPaths into the structured result."""
    updatedAt: str
    warnings: NotRequired[list[str] | None]


JsonObject: TypeAlias = dict[str, Any]
Event: TypeAlias = JsonObject
"""An AG-UI event. Its `type` decides its other keys."""
