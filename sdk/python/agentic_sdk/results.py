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
    """Groups whose members may use the agent."""
    users: NotRequired[list[str]]
    """The ids of users who may use the agent."""


class Approvers(TypedDict):
    groups: NotRequired[list[str]]
    """Groups whose members may answer."""
    users: NotRequired[list[str]]
    """The ids of users who may answer."""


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
    """The id that the upload returned."""
    metadata: NotRequired[dict[str, Any] | None]
    """Further data about the file."""
    type: Literal["image", "audio", "video", "document", "file"]
    """The kind of content."""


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
    """The API that the token is for, as Auth0 asks for it."""
    cacheTtl: NotRequired[int | None]
    """How many seconds a token is kept. By default, as the endpoint says, or else 50 minutes."""
    clientId: str
    """The client's id."""
    clientSecret: str
    """The client's secret, usually as {{secrets.NAME}}."""
    credsLocation: NotRequired[Literal["basic_header", "body"]]
    """Whether the id and secret are sent in a Basic header or in the body."""
    refreshOn: NotRequired[list[Literal[400, 401, 403, 419, 440, 498]]]
    """After one of these statuses, the request is sent once more with a new token."""
    resource: NotRequired[str | None]
    """The API that the token is for, as RFC 8707 asks for it."""
    scope: NotRequired[str | None]
    """The scopes to ask for, separated by spaces."""
    tokenUrl: str
    """The provider's token endpoint."""
    type: Literal["oauth2_client_credentials"]
    """A token is fetched with OAuth 2.0 client credentials."""


class ClientTool(TypedDict):
    description: NotRequired[str]
    """Tells the agent what the tool does."""
    inputSchema: NotRequired[dict[str, Any]]
    """A JSON Schema of its arguments."""
    name: str
    """The name by which the agent calls it."""
    timeoutMs: NotRequired[int]
    """How long the caller has to send the result, in milliseconds."""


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
    """How many CPUs it may use."""
    env: NotRequired[dict[str, str]]
    """Its environment variables. A value may name a credential as {{secrets.NAME}}."""
    image: str
    """REGISTRY/NAME with a :tag or an @digest."""
    memoryMb: NotRequired[int]
    """Its memory limit, in MB."""
    port: NotRequired[int]
    """The port on which the agent listens."""


class DataSource(TypedDict):
    mimeType: str
    """Its media type, such as image/png."""
    type: Literal["data"]
    """Marks the content as inline."""
    value: str
    """The content, encoded as Base64."""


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
    """How long after the request opens this stage begins."""
    approvers: Approvers
    """These approvers are added to those of the earlier stages."""


EvaluationStatus: TypeAlias = Literal["running", "completed", "cancelled"]


class Expectations(TypedDict):
    contains: NotRequired[list[str] | None]
    """Texts that the reply must hold, in any letter case."""
    judge: NotRequired[str | None]
    """What a model is to check."""
    maxCostUsd: NotRequired[float | None]
    """The most that the run may cost. An unknown cost fails."""
    maxSeconds: NotRequired[float | None]
    """The longest that the run may take."""
    outputSchema: NotRequired[dict[str, Any] | None]
    """A JSON Schema that the reply must fit."""
    pattern: NotRequired[str | None]
    """An RE2 regular expression that must match somewhere in the reply."""
    toolsCalled: NotRequired[list[str] | None]
    """Tools that the agent or a sub-agent must call."""
    toolsNotCalled: NotRequired[list[str] | None]
    """Tools that neither may call, or try to."""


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
    """How many dollars one run may cost, its sub-agents included."""
    maxDelegationDepth: NotRequired[int]
    """How many levels of sub-agents it may have."""
    maxSteps: NotRequired[int]
    """How many times one run may ask the agent for its next step."""
    maxTokens: NotRequired[int | None]
    """How many tokens one run may use, its sub-agents included."""
    retrySeconds: NotRequired[float]
    """How long a run waits for its agent or model when that cannot be reached."""
    timeoutSeconds: NotRequired[float]
    """How long the agent and its tools may work in one run. Waiting for a person does not count."""


class MessageToolCall(TypedDict):
    encryptedValue: NotRequired[str | None]
    function: FunctionCall
    id: str
    type: NotRequired[Literal["function"]]


class ModelSpec(TypedDict):
    baseUrl: NotRequired[str | None]
    """An address in place of the provider's usual one. The API key is sent there."""
    name: str
    """The provider's name for the model."""
    provider: str
    """Who serves the model, such as openai or anthropic."""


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
    """How many calls are allowed, over all users and runs."""
    perSeconds: float
    """The length of the span."""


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
    """An approver may change the call's arguments."""
    allowStanding: NotRequired[bool]
    """An approver may allow the tool for the rest of the session."""
    approvers: Approvers
    """Who may approve or reject."""
    escalation: NotRequired[list[Escalation]]
    """Stages that add approvers when a request has waited too long."""
    excludeRequester: NotRequired[bool]
    """The person who asked cannot approve, nor can the service that acts for them."""
    expiresInSeconds: NotRequired[float]
    """How long a request waits. If nobody has decided by then, the call fails."""
    hideConversation: NotRequired[bool]
    """Approvers see only the call, and not the conversation that led to it."""
    policy: NotRequired[str | None]
    quorum: NotRequired[int]
    """How many different people must approve. One rejection settles it."""


class Retention(TypedDict):
    artifactTtlSeconds: NotRequired[float | None]
    """How long output files last, whatever the mode."""
    graceSeconds: NotRequired[float]
    """How long it keeps what the mode does not."""
    mode: NotRequired[Literal["session", "result", "none"]]
    """What an idle session keeps: everything (session), each run's output and error (result), or no content (none)."""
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
    """A label for sorting skills."""
    createdAt: str
    description: NotRequired[str | None]
    """What the skill is for."""
    id: str
    instructions: str
    """The text that an agent is given."""
    name: str
    """The skill's name."""
    ownerId: str
    requestedChange: NotRequired[dict[str, Any] | None]
    status: Status
    tags: list[str]
    """Labels for finding it."""
    updatedAt: str
    version: int
    visibility: Literal["private", "tenant"]
    """Whether only its owner, or every developer in the tenant, may read and assign it."""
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
    """The text."""
    type: Literal["text"]
    """Marks the part as text."""


class TokenExtraction(TypedDict):
    expiresPath: NotRequired[str | None]
    """A JSONPath to the token's lifetime."""
    responseFormat: NotRequired[Literal["json", "text"]]
    """Whether the response is JSON, or the bare token."""
    tokenPath: NotRequired[str]
    """A JSONPath to the token."""


class TokenFetch(TypedDict):
    body: NotRequired[dict[str, Any] | None]
    """The body's fields, with the same placeholders as headers."""
    bodyType: NotRequired[Literal["json", "form", "query"]]
    """How the body is sent."""
    headers: NotRequired[dict[str, str] | None]
    """Values may hold {{argument}}, {{secrets.NAME}} or {{env.NAME}}."""
    method: NotRequired[Literal["GET", "POST", "PUT", "PATCH", "DELETE"]]
    """The HTTP method."""
    params: NotRequired[dict[str, Any] | None]
    """Each fills the URL's slot of that name, or else joins the query."""
    url: str
    """The address. Arguments fill {name} slots in its path and query, but never in its host."""


class TokenPlace(TypedDict):
    format: NotRequired[str | None]
    """The value around the token. By default, Bearer {token} in a header and {token} in the query."""
    location: NotRequired[Literal["header", "query"]]
    """Whether the token goes in a header or in the query."""
    name: NotRequired[str]
    """The name of that header or parameter."""


class Tokens(TypedDict):
    inputTokens: int
    outputTokens: int
    totalTokens: int


class ToolCall(TypedDict):
    arguments: dict[str, Any]
    name: str


class UrlSource(TypedDict):
    mimeType: NotRequired[str | None]
    """Its media type, such as image/png."""
    type: Literal["url"]
    """Marks the content as a URL."""
    value: str
    """The URL."""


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
    """The address of an agent that speaks A2A, under which its card lies."""
    agUiUrl: NotRequired[str | None]
    """The address of an agent that speaks AG-UI."""
    allowedUsers: NotRequired[AllowedUsers | None]
    """If set, only they and administrators may use the agent."""
    canaryVersion: NotRequired[int | None]
    config: dict[str, Any]
    """Your own data about the agent. Releases read its pipelineConfig, and the Portal its suggestedPrompts."""
    container: NotRequired[ContainerSpec | None]
    """An image that the orchestrator runs, in place of an address."""
    createdAt: str
    description: NotRequired[str | None]
    """Tells people and other agents what it does."""
    executionMode: NotRequired[str | None]
    """A label for how the agent is hosted. It has no effect."""
    hasAddress: bool
    headers: NotRequired[dict[str, str] | None]
    """Sent with each request to the agent. They are kept secret."""
    id: str
    keyAddresses: list[str]
    """Those of its models' `baseUrl` that are sent a key."""
    limits: Limits
    """What one run may use."""
    manifest: NotRequired[dict[str, Any] | None]
    """The definition of a declarative agent, which the orchestrator runs itself."""
    name: str
    """The agent's name."""
    ownerId: str
    requestedChange: NotRequired[dict[str, Any] | None]
    retention: NotRequired[Retention | None]
    """How long the content of its sessions is kept. By default, until it is erased."""
    riskClassification: Literal["supervised", "semi-autonomous", "autonomous"]
    """Which calls need approval: all but reads (supervised), those of high and critical risk (semi-autonomous), or only critical ones (autonomous)."""
    runtime: NotRequired[str | None]
    """A label, such as the agent's language. It has no effect."""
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
    """Who approves. Naming a policy makes every call wait for approval."""
    rateLimit: NotRequired[RateLimit | None]
    """How often the agent may call the tool."""
    requireApproval: NotRequired[bool]
    """Every call waits for a person's approval."""


class Delegate(TypedDict):
    agentId: str
    """The agent that may be invoked."""
    callerId: str
    """The agent that invokes."""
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
    """The agent's id or name."""
    conditions: Conditions
    """Approval and a rate limit for these calls."""
    createdAt: str
    id: str
    ownerId: str
    permissions: list[Literal["read", "execute", "write"]]
    """With read the agent sees the tool, and with execute it may call it. A tool that is not read-only also needs write to run unasked."""
    requestedChange: NotRequired[dict[str, Any] | None]
    status: Status
    toolId: str
    """The tool's id or name."""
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
    """The file's name goes in `filename`."""
    source: DataSource | UrlSource
    """The content, or its URL."""
    type: Literal["image", "audio", "video", "document"]
    """The kind of content."""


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
    """The agent's id or name."""
    createdAt: str
    id: str
    ownerId: str
    requestedChange: NotRequired[dict[str, Any] | None]
    skillId: str
    """The skill's id or name."""
    status: Status
    updatedAt: str
    version: NotRequired[int | None]
    """If unset, the agent gets the latest version."""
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
    """Where the token goes in later requests."""
    cacheTtl: NotRequired[int | None]
    """How many seconds a token is kept. By default, as the endpoint says, or else 50 minutes."""
    extract: NotRequired[TokenExtraction]
    """Where the token is in the response."""
    refreshOn: NotRequired[list[Literal[400, 401, 403, 419, 440, 498]]]
    """After one of these statuses, the request is sent once more with a new token."""
    request: TokenFetch
    """The request that fetches the token."""
    type: Literal["token_exchange"]
    """A token is fetched with a request that you describe."""


class Trace(TypedDict):
    spans: list[Span]
    traceId: str
    truncated: bool


class Briefing(TypedDict):
    accountIsTooNew: bool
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
    """The answers to the agent's questions, in order."""
    approve: NotRequired[bool]
    """Whether approvers say yes."""
    contains: NotRequired[list[str] | None]
    """Texts that the reply must hold, in any letter case."""
    expected: NotRequired[Any]
    """The expected reply. JSON objects and lists are compared as values."""
    fromRun: NotRequired[str | None]
    """The run that it copies, and is erased with."""
    id: NotRequired[str | None]
    """By default, its number. With an id, comparisons know the case when its input changes."""
    input: str | list[TextPart | MediaPart | ArtifactPart] | dict[str, Any]
    """Text, content parts, or a manifest's typed input."""
    judge: NotRequired[str | None]
    """What a model is to check."""
    maxCostUsd: NotRequired[float | None]
    """The most that the run may cost. An unknown cost fails."""
    maxSeconds: NotRequired[float | None]
    """The longest that the run may take."""
    outputSchema: NotRequired[dict[str, Any] | None]
    """A JSON Schema that the reply must fit."""
    pattern: NotRequired[str | None]
    """An RE2 regular expression that must match somewhere in the reply."""
    toolResults: NotRequired[dict[str, Any]]
    """What each tool returns, by the tool's name."""
    toolsCalled: NotRequired[list[str] | None]
    """Tools that the agent or a sub-agent must call."""
    toolsNotCalled: NotRequired[list[str] | None]
    """Tools that neither may call, or try to."""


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
    """Inputs, each with what is expected of the agent."""
    clientTools: NotRequired[list[ClientTool]]
    """The tools that the agent's caller would offer."""
    createdAt: str
    description: NotRequired[str | None]
    """What the dataset covers."""
    expect: NotRequired[Expectations]
    """Checks for the cases that do not give their own."""
    id: str
    judgeModel: NotRequired[ModelSpec | None]
    """The model that judges replies."""
    liveReads: NotRequired[bool]
    """Whether tools that only read run for real."""
    match: NotRequired[Literal["exact", "contains", "judge"]]
    """How a reply is compared with `expected`."""
    name: str
    """The dataset's name."""
    ownerId: str
    requestedChange: NotRequired[dict[str, Any] | None]
    status: Status
    toolResults: NotRequired[dict[str, Any]]
    """What each tool returns, for the cases that do not say."""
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
    """How a token for the request is fetched."""
    body: NotRequired[dict[str, Any] | None]
    """The body's fields, with the same placeholders as headers."""
    bodyType: NotRequired[Literal["json", "form", "query"]]
    """How the body is sent."""
    callback: NotRequired[Callback | None]
    """Sends the call as a signed callback, in the format of agntz."""
    headers: NotRequired[dict[str, str] | None]
    """Values may hold {{argument}}, {{secrets.NAME}} or {{env.NAME}}."""
    method: NotRequired[Literal["GET", "POST", "PUT", "PATCH", "DELETE"]]
    """The HTTP method."""
    params: NotRequired[dict[str, Any] | None]
    """Each fills the URL's slot of that name, or else joins the query."""
    url: str
    """The address. Arguments fill {name} slots in its path and query, but never in its host."""


class RegisteredTool(TypedDict):
    argumentKinds: dict[str, ArgumentKind]
    """What each named argument holds, such as `{source: path, to: email}`."""
    baseDirectory: NotRequired[str | None]
    """The absolute path of the folder in which its relative paths start."""
    callableName: str
    category: NotRequired[str | None]
    """A read-only tool is safe to repeat. Any other needs the write permission to run unasked."""
    createdAt: str
    description: NotRequired[str | None]
    """Tells agents what the tool does. By default, the server's."""
    http: NotRequired[HttpRequest | None]
    """An HTTP request that the tool makes, in place of an MCP endpoint."""
    id: str
    idempotent: bool
    """A call is safe to repeat under the same idempotency key."""
    inputSchema: NotRequired[dict[str, Any] | None]
    """A JSON Schema of its arguments. By default, the server's."""
    maxRetries: NotRequired[int | None]
    """How often a call is sent again, where that is safe. By default 4."""
    mcpEndpoint: NotRequired[str | None]
    """The tool on an MCP server, as mcp://SERVER/TOOL. Each can be registered only once."""
    name: str
    """It cannot change. Agents call it by this name, with _ for any character outside A-Z, a-z, 0-9, _ and -."""
    outputSchema: NotRequired[dict[str, Any] | None]
    """A JSON Schema of its structured result. By default, the server's."""
    ownerId: str
    requestedChange: NotRequired[dict[str, Any] | None]
    riskLevel: Literal["low", "medium", "high", "critical"]
    """Together with an agent's risk class, it decides whether a call needs approval."""
    runsIn: NotRequired[Literal["caller"] | None]
    """With `caller`, the agent's own program runs it, once `POST /api/calls` says so. It needs an `inputSchema`."""
    status: Status
    tags: list[str]
    """Policy reads them as `resource.tags`."""
    timeoutSeconds: float
    """How long a call may take."""
    trustedResult: bool | list[str]
    """The parts of its results that no outsider can write: `true` for all, or JSONPaths into the structured result."""
    updatedAt: str
    warnings: NotRequired[list[str] | None]


JsonObject: TypeAlias = dict[str, Any]
Event: TypeAlias = JsonObject
"""An AG-UI event. Its `type` decides its other keys."""
