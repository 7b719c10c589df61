"""Parses a policy into statements, each with its scope, annotations and the values it reads."""

import json
from dataclasses import dataclass
from difflib import get_close_matches

import cedarpy

from orchestrator.domain.json import JsonObject
from orchestrator.domain.memo import once_per_object
from orchestrator.domain.time_zones import time_zones
from orchestrator.governance.policy.cedar import conditions, source
from orchestrator.governance.policy.cedar.fact_types import hint
from orchestrator.governance.policy.cedar.model import (
    DEFAULT_APPROVERS,
    DELEGATE,
    EXECUTE,
    CedarPolicy,
    PolicyError,
)

_ANNOTATIONS = {"approval", "reason", "id", "timezone"}
_SYNTAX = (
    "A statement looks like `forbid (principal, action, resource) when { … };`, "
    'and a fraction like `decimal("1.5")`.'
)


@dataclass(frozen=True)
class Statement:
    policy: str
    line: int
    text: str
    compiled: JsonObject
    """Cedar's JSON form, ready to evaluate."""
    approval: str | None
    reason: str | None
    usage: conditions.Usage
    agent: str | None
    """The id of the agent that its scope names, or None for any."""
    actions: frozenset[str] | None
    """The actions that its scope names, or None for any."""
    resource: JsonObject | None
    """The resource that its scope names. There is only one, as tools and agents have no parents."""
    resource_type: str | None

    @property
    def is_conditional_permit(self) -> bool:
        return self.compiled["effect"] == "permit" and bool(self.compiled["conditions"])

    def named(self, entity_type: str) -> list[str]:
        return sorted(id for kind, id in self.usage.entities if kind == entity_type)

    def can_match(self, action: str, resource: JsonObject) -> bool:
        """Returns False only if the scope rules the request out. `resource` may have no id."""
        if self.actions is not None and not (
            action in self.actions or (action != DELEGATE and EXECUTE in self.actions)
        ):
            return False
        return self.can_match_resource(resource)

    def can_match_resource(self, resource: JsonObject) -> bool:
        return self.resource_type in (None, resource["type"]) and (
            self.resource is None or resource.items() <= self.resource.items()
        )


def with_location(policy: str, line: int, message: object) -> str:
    return f'Policy "{policy}", line {line}: {message}'


@once_per_object
def parse(policy: CedarPolicy) -> list[Statement]:
    try:
        pieces = list(source.split(policy.text))
    except PolicyError as error:
        raise PolicyError(f'Policy "{policy.name}": {error}') from None
    if not pieces:
        raise PolicyError(f'Policy "{policy.name}": it is empty. {_SYNTAX}')
    statements = []
    for line, text in pieces:
        try:
            statements.append(_statement(policy.name, line, text))
        except PolicyError as error:
            raise PolicyError(with_location(policy.name, line, error)) from None
    return statements


def approval_policies_named(policy: CedarPolicy) -> set[str]:
    """Returns the names in `@approval` annotations. Raises PolicyError if parsing fails."""
    return {each.approval for each in parse(policy) if each.approval} - {DEFAULT_APPROVERS}


def entities_named(policy: CedarPolicy) -> set[tuple[str, str]]:
    """Returns each entity's type and id. Raises PolicyError if the policy does not parse."""
    return {entity for statement in parse(policy) for entity in statement.usage.entities}


def _statement(policy: str, line: int, text: str) -> Statement:
    tree = _tree(text)
    annotations = tree.pop("annotations", {})
    _check_annotations(annotations, tree["effect"])
    usage = conditions.Usage(timezone=annotations.get("timezone"))
    tree["conditions"] = conditions.analyse(tree["conditions"], usage)
    principals, actions, resources = (
        _named_in(tree[part]) for part in ("principal", "action", "resource")
    )
    usage.entities.update((each["type"], each["id"]) for each in principals + actions + resources)
    return Statement(
        policy=policy,
        line=line,
        text=text,
        compiled=tree,
        approval=annotations.get("approval"),
        reason=annotations.get("reason") or None,
        usage=usage,
        agent=next((each["id"] for each in principals if each["type"] == "Agent"), None),
        actions=None if tree["action"]["op"] == "All" else frozenset(a["id"] for a in actions),
        resource=resources[0] if resources else None,
        resource_type=tree["resource"].get("entity_type"),
    )


def _tree(text: str) -> JsonObject:
    try:
        parsed = json.loads(cedarpy.policies_to_json_str(text))
    except RecursionError:
        raise PolicyError(conditions.TOO_DEEP) from None
    except ValueError as error:
        raise PolicyError(f"it does not parse: {error}. {_SYNTAX}") from None
    if parsed["templates"]:
        raise PolicyError(
            "it is a template, which would never apply. "
            'Replace `?principal` and `?resource` with entities, such as `Agent::"ID"`.'
        )
    (tree,) = parsed["staticPolicies"].values()
    return dict(tree)


def _check_annotations(annotations: JsonObject, effect: str) -> None:
    if unknown := sorted(annotations.keys() - _ANNOTATIONS):
        raise PolicyError(f"@{unknown[0]} is unknown. Use @approval, @reason, @timezone or @id.")
    if "timezone" in annotations and (zone := annotations["timezone"] or "") not in time_zones():
        raise PolicyError(
            f'there is no time zone "{zone}". {hint(get_close_matches(zone, time_zones(), 1))}'
            'Use a name from the IANA database, such as @timezone("Europe/Berlin").'
        )
    if "approval" not in annotations:
        return
    if effect == "permit":
        raise PolicyError("@approval is on a permit. Put it on a forbid that matches the calls.")
    if not (annotations["approval"] or "").strip():
        raise PolicyError('@approval names no approval policy. Write @approval("NAME").')


def _named_in(scope: JsonObject) -> list[JsonObject]:
    scope = scope.get("in", scope)
    return [scope["entity"]] if "entity" in scope else list(scope.get("entities", []))
