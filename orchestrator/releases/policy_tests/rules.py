"""Validates the resources that decisions depend on, and makes the gateway's snapshot of them."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from orchestrator.domain.errors import Conflict, Invalid
from orchestrator.domain.json import JsonObject
from orchestrator.governance.argument_kinds.validation import validate_tools
from orchestrator.governance.guardrails.resources import Guardrails
from orchestrator.governance.policy import cedar
from orchestrator.governance.policy.resources import (
    ApprovalPolicies,
    Delegates,
    Grants,
    Policies,
    Stops,
)
from orchestrator.governance.policy.snapshot import TABLES, PolicySnapshot, snapshot_of
from orchestrator.governance.policy.tables import ApprovalPolicy, Policy
from orchestrator.governance.policy.validation import (
    cedar_policy,
    validate_policies,
    warn_of_missing_approval_policies,
)
from orchestrator.governance.totals.resources import Totals, validate_totals
from orchestrator.identity.resources import Users
from orchestrator.infra.clients.mcp import McpConfig
from orchestrator.infra.keyring import Keyring
from orchestrator.infra.resources.apply import reconcile
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import AnyResource
from orchestrator.registry.agents.resources import Agents
from orchestrator.registry.agents.tables import Agent
from orchestrator.registry.tools.memory_tools import ToolsWithMemory
from orchestrator.registry.tools.resources import Servers
from orchestrator.registry.tools.tables import Server, Tool
from orchestrator.releases.policy_tests.empty_tenant import MemoryRows, UnauditedStore, change_in

KEYRING = Keyring(secrets.token_hex(32))


async def _never_released(change: Change, agent: Agent) -> None:
    pass


def _resources(servers: Servers) -> list[AnyResource]:
    """Each comes after those that it refers to."""
    return [
        *(Users(), Agents(before_change=_never_released), servers, ToolsWithMemory(servers)),
        *(ApprovalPolicies(), Grants(), Delegates(), Totals(), Policies()),
        *(Guardrails(ApprovalPolicy), Stops()),
    ]


DECIDING = [resource.name for resource in _resources(Servers(KEYRING, McpConfig()))]
"""The kinds of resource that a decision reads."""


@dataclass(frozen=True)
class Rules:
    snapshot: PolicySnapshot
    change: Change
    """The change that made them, which finds rows by name and holds the warnings."""
    policies: Mapping[str, cedar.CedarPolicy]
    """With those in log mode."""


async def load_rules(resources: Mapping[str, list[JsonObject]], declared: McpConfig) -> Rules:
    """Applies the resources to an empty tenant. Raises a Problem, as `apply` would."""
    rows, servers = MemoryRows(), Servers(KEYRING, declared)
    change = change_in(rows)
    for resource in _resources(servers):
        bodies = resources.get(resource.name, [])
        await reconcile(change, UnauditedStore(resource, KEYRING), bodies, merge=False)
    _refuse_second_names(list(rows.by_id[Tool].values()))
    await validate_tools(change)
    await validate_totals(rows, change)
    policies = {row.key: cedar_policy(row) for row in rows.by_id[Policy].values()}
    try:
        await validate_policies(rows, change)
    except Invalid as problem:
        named = (n for n, name in enumerate(policies) if f'Policy "{name}"' in problem.detail)
        if not problem.place and (index := next(named, None)) is not None:
            problem.place = ("resources", "policies", index, "cedar")
        raise
    await warn_of_missing_approval_policies(rows, change)
    addresses = {row.key: servers.address(row) for row in rows.by_id[Server].values()}
    tables = await rows.read(change.tx, change.tenant_id, *TABLES)
    return Rules(await snapshot_of(0, tables, addresses | declared.servers, {}), change, policies)


def _refuse_second_names(tools: Sequence[Tool]) -> None:
    """The server finds these with SQL."""
    first: dict[tuple[str, str], Tool] = {}
    for index, tool in enumerate(tools):
        if (twin := first.setdefault((tool.server_name, tool.remote_name), tool)) is not tool:
            raise Conflict(
                f"The tool {twin.key!r} has the same endpoint, and a second name would escape "
                "its policies. Use that tool.",
                place=("resources", "tools", index),
            )
