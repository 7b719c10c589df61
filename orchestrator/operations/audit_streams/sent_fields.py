"""Lists the fields of an audit event's data that may leave for a SIEM.

Only ids, names, codes, counts and digests are listed. Sentences, rules' texts and the bodies of
configuration, such as an agent's instructions, stay in the trail. So does any new field until it is
added here.
"""

from orchestrator.domain.json import JsonObject

_DATA = frozenset(
    {
        # Who acted
        *("userId", "accountId", "ownerId", "groups", "chain", "keyId", "clientId", "approvers"),
        *("via", "slackWorkspaceId", "slackMemberId"),
        # On what
        *("agentId", "agentVersion", "sessionId", "callId", "surfaceId", "kind", "server"),
        *("parentRunId", "childRunId", "previewRunId", "protocol", "evaluationId", "datasetId"),
        *("tool", "resource", "id", "connectionId", "scopes", "clientTool", "fromPosition"),
        *("artifactId", "purpose", "sizeBytes"),
        # What was decided
        *("verdict", "decision", "action", "policy", "policies", "approvalPolicies", "rehearsed"),
        *("guardrail", "stage", "found", "approvalPolicy", "answerWithheld", "factsRead"),
        *("argumentDigest", "editedDigest", "factsDigest"),
        # What came of it
        *("status", "error", "attempt", "attempts", "state", "change", "until", "erased"),
        *("expiresAt", "afterSeconds", "tokens", "costUsd", "count", "passed", "total"),
    }
)
_SPEC = frozenset(
    {
        *("name", "roles", "groups", "permissions", "agentId", "toolId", "callerId", "userId"),
        *("riskLevel", "category", "origin"),
    }
)


def sent_fields(data: JsonObject) -> JsonObject:
    sent = _only(data, _DATA)
    if spec := _only(data.get("spec") or {}, _SPEC):
        sent["spec"] = spec
    if log_only := data.get("logOnly"):
        sent["logOnly"] = _only(log_only, _DATA)
    return sent


def _only(fields: JsonObject, names: frozenset[str]) -> JsonObject:
    return {name: value for name, value in fields.items() if name in names and value is not None}
