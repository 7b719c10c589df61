"""Compares two versions of an agent, listing changes to its rights first."""

import difflib
from collections.abc import Iterator

from sqlalchemy import select

from orchestrator.domain.json import Json, JsonObject, compact, is_same
from orchestrator.domain.masking import masked_at
from orchestrator.domain.model import Model
from orchestrator.governance.policy.tables import Delegate, Grant
from orchestrator.infra.keyring import Keyring
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import in_tenant
from orchestrator.registry.agents.tables import AgentVersion
from orchestrator.registry.manifests import uses
from orchestrator.registry.manifests.format import (
    Approval,
    Llm,
    custom_model_addresses,
    nodes_in,
    steps_of,
)

_RIGHTS = (
    *("riskClassification", "agUiUrl", "a2aUrl", "container", "keyAddresses"),
    *("limits", "retention", "allowedUsers", "tags"),
)
_MAX_LINES_COMPARED = 2000


class Difference(Model):
    path: str
    before: Json
    after: Json
    lines: list[str] | None = None
    """For a text of several lines, a unified diff."""


class Differences(Model):
    from_version: int
    to_version: int
    rights: list[Difference]
    """What it may do, who is asked, and where it lives."""
    others: list[Difference]


async def record_version_rights(change: Change) -> None:
    """Records an agent's grants and delegates on each new version, since they are not versioned."""
    if not change.touched("agents", "releases"):
        return
    new = select(AgentVersion).filter_by(tenant_id=change.tenant_id, holdings=None)
    for version in list(await change.tx.scalars(new)):
        grants = in_tenant(Grant, change.tenant_id).filter_by(agent_id=version.agent_id)
        edges = in_tenant(Delegate, change.tenant_id).filter_by(caller_id=version.agent_id)
        version.holdings = {
            "grants": {grant.tool_id: _terms(grant) for grant in await change.tx.scalars(grants)},
            "delegates": {edge.agent_id: edge.status for edge in await change.tx.scalars(edges)},
        }


def _terms(grant: Grant) -> str:
    conditions = grant.spec.conditions.model_dump(by_alias=True, exclude_defaults=True)
    terms = [*grant.spec.permissions, *(f"{k}: {compact(v)}" for k, v in conditions.items())]
    return f"{', '.join(terms)} ({grant.status})"


def between(before: AgentVersion, after: AgentVersion, keyring: Keyring) -> Differences:
    (old_rights, old), (new_rights, new) = _parts(before), _parts(after)
    others = list(changes_at("", old, new))
    if keyring.unseal(before.secrets) != keyring.unseal(after.secrets):
        others.append(Difference(path="headers", before="(secret)", after="(another secret)"))
    return Differences(
        from_version=before.version,
        to_version=after.version,
        rights=list(changes_at("", old_rights, new_rights)),
        others=others,
    )


def without_secrets(found: Differences) -> Differences:
    masked = {
        "rights": list(map(_masked, found.rights)),
        "others": list(map(_masked, found.others)),
    }
    return found.model_copy(update=masked)


def _masked(change: Difference) -> Difference:
    before, after = (masked_at(change.path, value) for value in (change.before, change.after))
    if (before, after) == (change.before, change.after):
        return change
    return Difference(path=change.path, before=before, after=after)


def _parts(version: AgentVersion) -> tuple[JsonObject, JsonObject]:
    spec, manifest = version.spec.dump(), version.spec.manifest
    # This field would report each change of address a second time.
    del spec["unreviewedAddresses"]
    rights = {**(version.holdings or {}), **{key: spec.pop(key, None) for key in _RIGHTS}}
    nodes = [node for _, node in nodes_in(manifest)] if manifest else []
    offered = (name for node in nodes if isinstance(node, Llm) for name in uses.offered_names(node))
    called = (node.tool.name for node in nodes if node.kind == "tool")
    rights["tools"] = dict.fromkeys([*offered, *called], "used")
    rights["approvalSteps"] = {
        step.name: compact({"policy": step.agent.approval_policy, "when": step.when})
        for node in nodes
        for _, step in steps_of(node)
        if isinstance(step.agent, Approval)
    }
    rights["modelAddresses"] = sorted(custom_model_addresses(manifest))
    return rights, spec


def changes_at(path: str, before: Json, after: Json) -> Iterator[Difference]:
    if is_same(before, after):
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from changes_at(f"{path}.{key}" if path else key, before.get(key), after.get(key))
    elif _are_objects(before) and _are_objects(after) and len(before) == len(after):
        for number, pair in enumerate(zip(before, after, strict=True)):
            yield from changes_at(f"{path}.{number}", *pair)
    else:
        yield Difference(path=path, before=before, after=after, lines=_lines(before, after))


def _are_objects(value: Json) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _lines(before: Json, after: Json) -> list[str] | None:
    if not (isinstance(before, str) and isinstance(after, str)):
        return None
    old, new = before.splitlines(), after.splitlines()
    if not 1 < max(len(old), len(new)) <= _MAX_LINES_COMPARED:
        return None
    return list(difflib.unified_diff(old, new, lineterm=""))[2:]
