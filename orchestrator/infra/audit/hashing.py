"""Defines the audit chain's hashes. Auditors rely on them (docs/reference/audit-format.md)."""

import hashlib

from orchestrator.domain.json import Json, JsonObject, canonical, digest

FORMAT = "orchestrator-audit/1"
TRAILER_KIND = "audit-export+jwt"
GENESIS = "0" * 64
HASHED = (
    "position",
    "id",
    "type",
    "tenantId",
    "runId",
    "rootRunId",
    "actor",
    "tool",
    "at",
    "sealedAt",
    "data",
    "previous",
)


def link_hash(line: JsonObject) -> str:
    return digest({name: line[name] for name in HASHED})


def salted_digest(salt: str, value: Json) -> str:
    return hashlib.sha256(salt.encode() + canonical(value)).hexdigest()
