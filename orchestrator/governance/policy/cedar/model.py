"""The inputs and results of a Cedar evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.domain.json import JsonObject, well_formed_text

EXECUTE = "execute"
DELEGATE = "delegate"
CLIENT_PREFIX = "client:"
DEFAULT_APPROVERS = "$default"
"""In `@approval`, asks those who approve a call for which no approval policy is named."""


class PolicyError(ValueError):
    """A policy cannot be used. The message names the policy, the cause and the remedy."""


@dataclass(frozen=True)
class CedarTool:
    id: str
    name: str
    """The normalised name that agents call, and the Cedar action."""
    input_schema: JsonObject | None
    """None until the tool has a schema."""
    argument_kinds: frozenset[str] = frozenset()

    @property
    def is_client_tool(self) -> bool:
        return self.id.startswith(CLIENT_PREFIX)


def client_tool(name: str, input_schema: JsonObject | None = None) -> CedarTool:
    """A client may give its tool any name, so the names of built-in actions get a prefix."""
    id = f"{CLIENT_PREFIX}{name}"
    return CedarTool(id, id if name in (EXECUTE, DELEGATE) else name, input_schema)


@dataclass(frozen=True)
class CedarTotal:
    is_sum: bool
    key_arguments: Sequence[str] = ()
    """The arguments that a call must have for the total to be read."""


@dataclass(frozen=True)
class CedarPolicy:
    name: str
    text: str


@dataclass(frozen=True)
class Caller:
    user_id: str
    groups: Sequence[str]
    chain: Sequence[str]
    """Agent ids, root first."""
    account_id: str | None = None
    """The service that acts for the user, or the user's own account, which is the default."""
    has_namesake: bool = False
    """Whether this is a service's user whose name is also the id of an account."""


@dataclass(frozen=True)
class Approval:
    approval_policy: str | None
    policy: str
    text: str
    """The statement that matched, as its author wrote it."""
    reason: str | None


@dataclass(frozen=True)
class Ruling:
    allowed: bool
    """True means that the call may run once its `approvals` are given."""
    policies: list[str]
    reason: str | None
    """The reason for a denial. It never contains an argument's value."""
    approvals: list[Approval]


def uid(entity_type: str, entity_id: str) -> JsonObject:
    """Returns an entity id in Cedar's structured form, which needs no escaping."""
    return {"type": entity_type, "id": well_formed_text(entity_id)}
