"""The meaning of every error code. `make reference` fails if one that is raised is not here."""

CALL_ERRORS = {
    "unknown_tool": "No tool has that name.",
    "invalid_arguments": "The arguments do not fit the tool's schema.",
    "denied": (
        "The agent has no grant, a policy or an emergency stop forbids the call, or a policy "
        "could not be evaluated."
    ),
    "blocked": "A guardrail blocked the arguments, or the result of a read.",
    "rejected": "An approver said no.",
    "expired": "Nobody answered in time, or the caller never came back for an approved call.",
    "rate_limited": "A grant's rate limit is used up, or the caller has too many calls open.",
    "tool_error": "The tool reported a failure, or a read's result does not fit its output schema.",
    "tool_unavailable": (
        "The call did not reach the tool in any of its tries, a read got no answer, or the tool's "
        "server has stopped answering."
    ),
    "timeout": (
        "A read took longer than the tool's `timeoutSeconds`, or a client's own tool sent no "
        "result in time."
    ),
    "result_too_large": "A read's answer is over 16 MiB, a million JSON values or 64 levels deep.",
    "outcome_unknown": "A write was sent, and nobody knows whether it took effect.",
    "cancelled": "The run ended before the call was sent, or during a read.",
    "delegation_incomplete": "A sub-agent returned while its task was still working.",
    "delegation_failed": (
        "A sub-agent failed in another way. The message lists the calls that it had sent."
    ),
    "approval_pending": (
        "Only on `/mcp` and in the SDKs. The call still waits for a person at `url`. Repeat it to "
        "get its result."
    ),
    "ambiguous_repeat": (
        "Only on `/mcp`. The call may be a retry or a new call, so nothing was done. The error "
        "has the earlier call's result."
    ),
    "erased": "A repeated call has ended, and its result has since been erased.",
}

RUN_ERRORS = {
    "agent_unreachable": (
        "The agent or its model could not be reached within `limits.retrySeconds`."
    ),
    "agent_error": "The agent or its model reported an error, or refused the request.",
    "agent_protocol_error": "The agent's answer was malformed, cut short or over a limit.",
    "agent_rejected": "An A2A agent rejected the task.",
    "agent_cancelled": "An A2A agent cancelled the task.",
    "agent_auth_required": "An A2A agent asked for authentication. Check its `headers`.",
    "budget_exceeded": "The run reached one of its agent's `limits`, or a budget.",
    "blocked": "A guardrail blocked the run's input or the agent's output.",
    "expired": "Nobody answered the agent's question in time.",
    "invalid_input": (
        "The input of a manifest's agent, or of one of its steps, lacks a value or does not fit "
        "its schema."
    ),
    "invalid_output": "A model's answer does not fit the manifest's `outputSchema`.",
    "result_too_large": "A value in a flow is too large to pass on to the next step.",
    "max_iterations": "A flow's loop used up its `maxIterations`.",
    "edit_not_applied": (
        "An approver edited a value in a flow, and a later step would not have used the edit."
    ),
    "not_ready": "A tool, skill, agent or credential that the manifest needs is missing.",
    "missing_handler": (
        "The manifest uses a tool that the caller must run, and the caller did not offer it."
    ),
    "unsupported_setting": "The model cannot honour one of the manifest's settings.",
    "credential_missing": "A credential that the agent or its model needs is not stored.",
    "credential_unusable": "A credential cannot be used where it is needed, such as in a header.",
    "workflow_lost": "The run's Temporal workflow was lost, and could not be replaced.",
    "restored": "The run was unfinished in a backup that was then restored.",
    "internal_error": "The orchestrator failed. The worker's log has the cause.",
    "server_stopping": (
        "Only in an AG-UI stream. The API process is stopping, but the run goes on. Send the same "
        "request again."
    ),
}

REQUEST_ERRORS = {
    400: {
        "invalid_request": "An OAuth request lacks a parameter, or has a wrong one.",
        "invalid_grant": "The OAuth code or refresh token is unknown, used or expired.",
        "invalid_target": "The OAuth `resource` is not one that this client may use.",
        "invalid_client_metadata": "An OAuth client's registration cannot be accepted.",
        "invalid_redirect_uri": "An OAuth client's `redirect_uris` cannot be accepted.",
        "unsupported_response_type": "The OAuth `response_type` must be `code`.",
        "unsupported_grant_type": "That OAuth `grant_type` is not offered.",
    },
    401: {
        "invalid_client": "The OAuth client is unknown, or failed to authenticate.",
        "unauthenticated": "The token or key is missing, unknown, expired or revoked.",
        "no_role": (
            "The identity provider knows this person or program, but no mapping gives them a role."
        ),
        "sign_in_lapsed": (
            "The user has not signed in at the identity provider for too long. Their tokens and "
            "keys work again once they do."
        ),
        "delegation_ended": "The delegation token belongs to a delegation that has ended.",
        "invalid_signature": "A request from Slack has a wrong or old signature.",
    },
    403: {
        "forbidden": "Your roles do not allow this.",
        "not_an_approver": "You are not among those who may answer this surface.",
        "agent_not_open": (
            "The agent does not list you in its `allowedUsers`, so your MCP client cannot connect "
            "to it."
        ),
        "csrf": "A request that uses the Portal's cookie lacks `X-Requested-With: portal`.",
        "foreign_origin": "A page of another site sent the request.",
        "unknown_host": (
            "The `Host` header of a request to `/mcp` does not match `ORCHESTRATOR_PUBLIC_URL`."
        ),
        "email_unverified": "The identity provider did not confirm the user's e-mail address.",
        "domain_not_allowed": "The account is in none of the provider's `hostedDomains`.",
        "user_not_linked": (
            "A user with that id exists, and is not linked to this account at the identity "
            "provider."
        ),
        "consent_of_another_user": "Another user began this MCP client's sign-in.",
        "consent_denied": "The OAuth provider of an MCP server refused the connection.",
        "wrong_browser": (
            "An OAuth connection was begun in another browser, has expired, or was overtaken "
            "by a change of settings. Start again."
        ),
        "credential_locked": (
            "An administrator has locked this credential, so users cannot store their own."
        ),
    },
    404: {
        "not_found": "There is no such object or route, or you may not see it.",
        "artifact_not_found": "You have no file with that id. It may have expired.",
        "credential_missing": "A credential that is needed is not stored.",
        "credential_unusable": "A credential cannot be used where it is needed.",
        "unknown_interrupt": "An AG-UI request resumes an interrupt that the thread lacks.",
        "consent_unknown": (
            "An MCP client's sign-in was begun in another browser, has been answered or has "
            "expired."
        ),
    },
    405: {"method_not_allowed": "The route does not take this HTTP method."},
    408: {"upload_stalled": "An upload stopped sending data."},
    409: {
        "conflict": "The object's present state does not allow this. `detail` says why.",
        "already_exists": "That id or name is taken.",
        "changed": "The object has changed since you reviewed it. Read it again.",
        "idempotency_conflict": "That idempotency key was used for a different request.",
        "message_id_reused": "An AG-UI request reuses the id of an earlier message.",
        "interrupt_expired": "An AG-UI request answers an interrupt too late.",
        "surface_resolved": "The surface has already been settled in another way.",
        "surface_expired": "The surface expired before you answered.",
        "surface_cancelled": "The surface was withdrawn before you answered.",
        "session_busy": "The session has a run that has not ended. Wait, or send `ifBusy`.",
        "other_agent": "The session belongs to another agent, or has another `retention`.",
        "agent_changed": "The agent is not at the version in `ifAgentVersion`.",
        "agent_in_use": "The change must wait for the agent's unfinished runs.",
        "run_ended": "The run has already ended.",
        "run_not_failed": "Only a failed run can be retried.",
        "not_retryable": "This run cannot be retried. `detail` says why.",
        "session_moved_on": "The run cannot be retried, because its session has had another since.",
        "budget_exceeded": "The run cannot be retried until its limit or budget has room.",
        "not_running": "You reported the result of a call that you were not told to run.",
        "runs_unfinished": "Content cannot be erased while runs that use it have not ended.",
        "ambiguous_user": "Several accounts have a user of that name. Name the account too.",
        "signed_in_as_another": "The browser has since signed in as someone else.",
        "memory_full": "That scope of memory holds as many entries as it may.",
        "not_connected": "The MCP server needs an OAuth connection first.",
        "wrong_secret_key": (
            "A stored secret was encrypted with another `ORCHESTRATOR_SECRET_KEY`. Add that key "
            "to `ORCHESTRATOR_OLD_SECRET_KEYS`."
        ),
        "chain_broken": "The stored audit trail does not match its signed chain.",
        "too_many_schedules": "The limit on schedules is reached. Delete one.",
        "overlap": "An earlier run of the schedule has not ended.",
        "already_handled": "That time of the schedule has had its run.",
        "evaluation_ended": "The evaluation has already completed.",
        "evaluation_incomplete": "Only completed evaluations can be compared.",
        "release_underway": "The agent has a release that has not ended.",
        "release_ended": "The release has already ended.",
        "not_halted": "Only a halted release can be resumed.",
        "never_live": "You can roll back only to a version that has been live.",
        "nothing_earlier": "The agent has no earlier version to roll back to.",
        "sign_off_required": "The agent has a `signOff`, so this change needs a release.",
        "containers_off": "`ORCHESTRATOR_DOCKER_HOST` is not set, so no container can run.",
    },
    412: {"changed": "The object no longer matches `If-Match`. Nothing was saved."},
    413: {
        "too_large": "The request is over a size limit.",
        "quota_exceeded": "The user's uploads would exceed their quota.",
    },
    416: {"range_not_satisfiable": "The `Range` lies outside the file."},
    422: {
        "invalid": "A field is missing, unknown or wrong. `detail` names it.",
        "invalid_json": "The body is not JSON that can be used.",
        "unknown_reference": "The request names an object that does not exist.",
        "immutable_field": "That field cannot change. Delete the object and create another.",
        "invalid_policy": "The Cedar does not parse, or does not fit the tools' schemas.",
        "unmeetable_policy": "The approval policy's quorum is larger than its list of approvers.",
        "invalid_total": "A total needs an argument that one of its tools lacks.",
        "invalid_manifest": "The manifest has a mistake. `detail` says where.",
        "invalid_dataset": "The dataset has a mistake. `detail` says where.",
        "invalid_input": "The input does not fit the manifest's `inputSchema`.",
        "not_ready": "A tool, skill, agent or credential that the manifest needs is missing.",
        "missing_handler": "The manifest uses a tool that you must list in `clientTools`.",
        "unsupported_setting": "The model cannot honour one of the manifest's settings.",
        "agent_has_no_address": "The agent has neither an address nor a manifest.",
        "address_not_approved": (
            "A developer gave the agent a private address, which an administrator has yet to "
            "approve."
        ),
        "address_refused": "A push notification's URL is not a public HTTPS address.",
        "edit_not_allowed": (
            "This call's arguments may not be edited. An edit that is allowed but refused has the "
            "code of the call's error instead, such as `denied`."
        ),
        "standing_not_allowed": "This call cannot be given a standing approval.",
        "consent_required": "Only connecting an account at the provider settles this surface.",
        "user_unreachable": "The mail server or Slack app has no address for that user.",
        "registry_not_allowed": "The image's registry is not in `ORCHESTRATOR_DOCKER_REGISTRIES`.",
    },
    424: {
        "server_unreachable": "A server that the request names did not answer.",
        "oauth_required": "The MCP server wants OAuth. Give it an `auth`.",
        "provider_error": "The OAuth provider of an MCP server failed.",
        "identity_provider_failed": "The identity provider failed or did not answer.",
        "vault_unavailable": "Vault failed or did not answer.",
        "docker_unreachable": "The Docker engine gave no usable answer.",
    },
    429: {
        "too_many": "A limit on how many of these may exist or wait is reached.",
        "rate_limited": (
            "You have sent too many requests, or have too many calls open. Wait for `Retry-After`."
        ),
        "over_capacity": (
            "As many runs are at work as `ORCHESTRATOR_MAX_RUNNING` allows. Wait for `Retry-After`."
        ),
        "too_many_streams": "Too many notification streams are open on `/mcp`.",
        "too_many_subscriptions": "The MCP client has subscribed to too many resources.",
    },
    500: {"internal_error": "The orchestrator failed. The API process's log has the cause."},
    503: {
        "unavailable": "PostgreSQL or Temporal is not answering. Try again shortly.",
        "storage_unavailable": "The bucket for files is not answering, or is not set up.",
    },
}
