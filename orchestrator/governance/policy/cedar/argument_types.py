"""Derives Cedar types for the arguments that statements read, for validation and conversion."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from orchestrator.domain.json import JsonObject
from orchestrator.governance.policy.cedar.conditions import Usage
from orchestrator.governance.policy.cedar.json_schema import Shape

MAX_WHOLE_DEPTH = 8
MAX_WHOLE_MEMBERS = 500

# Cedar's JSON parser would take a record with one of these keys for an entity or an extension.
_ESCAPES = {"__entity", "__extn", "__expr"}
_SCALARS: dict[str | None, JsonObject] = {
    "number": {"type": "Extension", "name": "decimal"},
    "integer": {"type": "Long"},
    "string": {"type": "String"},
    "boolean": {"type": "Boolean"},
}


@dataclass
class Reads:
    """The parts of a value that statements read."""

    whole: bool = False
    members: dict[str, "Reads"] = field(default_factory=dict)

    @classmethod
    def of_arguments(cls, usages: Iterable[Usage]) -> "Reads":
        root = cls()
        for usage in usages:
            for path in usage.paths:
                node = root
                for name in path[1:]:
                    node = node.members.setdefault(name, cls())
                node.whole |= path in usage.values
        return root


@dataclass(frozen=True)
class ArgumentType:
    kind: str | None
    """A JSON Schema type, or None for a value that policies cannot read."""
    nullable: bool = False
    whole: bool = True
    members: dict[str, "ArgumentType"] = field(default_factory=dict)
    element: "ArgumentType | None" = None

    def declaration(self) -> JsonObject:
        """Declares every member as required, or Cedar's validator would demand `has` guards."""
        if self.kind == "array":
            element = self.element.declaration() if self.element else _SCALARS["boolean"]
            return {"type": "Set", "element": element}
        attributes = {name: each.declaration() for name, each in self.members.items() if each.kind}
        return _SCALARS.get(self.kind) or {"type": "Record", "attributes": attributes}


def type_of_arguments(schema: JsonObject | None, reads: Reads) -> ArgumentType:
    shape = Shape(schema, [schema, {"type": "object"}])
    return _type(shape, reads)


def _type(shape: Shape, reads: Reads) -> ArgumentType:
    if reads.whole:
        whole = _whole_type(shape, MAX_WHOLE_DEPTH, iter(range(1, MAX_WHOLE_MEMBERS + 1)))
        return whole or ArgumentType(None, shape.nullable)
    members = {
        name: ArgumentType(None) if name in _ESCAPES else _type(shape.member(name), read)
        for name, read in reads.members.items()
    }
    return ArgumentType(shape.kind, shape.nullable, whole=False, members=members)


def _whole_type(shape: Shape, depth: int, budget: Iterator[int]) -> ArgumentType | None:
    """A value that is compared as a whole has a type only if all its parts have one."""
    if shape.kind is None or depth < 0 or not next(budget, 0):
        return None
    if shape.kind == "array":
        element = _whole_type(shape.element(), depth - 1, budget)
        return element and ArgumentType("array", shape.nullable, element=element)
    members = {}
    for name in shape.names() if shape.kind == "object" else ():
        member = _whole_type(shape.member(name), depth - 1, budget)
        if member is None or name in _ESCAPES:
            return None
        members[name] = member
    return ArgumentType(shape.kind, shape.nullable, members=members)
