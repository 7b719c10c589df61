"""The resources for policies, approval policies, grants, delegates and emergency stops."""

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from sqlalchemy import ColumnElement, exists, or_, select

from orchestrator.domain.approvals import ApprovalRules, Requirement
from orchestrator.domain.errors import Invalid
from orchestrator.domain.principals import Principal, Role
from orchestrator.governance.policy import cedar
from orchestrator.governance.policy.previews import resolve_preview
from orchestrator.governance.policy.tables import (
    ApprovalPolicy,
    ApprovalPolicySpec,
    Delegate,
    DelegateSpec,
    Grant,
    GrantSpec,
    Permission,
    Policy,
    PolicySpec,
    Stop,
    StopSpec,
)
from orchestrator.infra.db.database import Tx
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import Resource, get_referenced
from orchestrator.registry.agents.resources import of_own_agents, own_agent
from orchestrator.registry.agents.tables import Agent
from orchestrator.registry.tools.tables import Tool

if TYPE_CHECKING:  # It loads the MCP SDK.
    from orchestrator.infra.clients.mcp import ListedTool


class ApprovalPolicies(Resource[ApprovalPolicySpec, ApprovalPolicy]):
    """An approval policy says who approves a call, and how many must agree."""

    name = "approvalPolicies"
    noun = "approval policy"
    spec = ApprovalPolicySpec
    table = ApprovalPolicy
    readers = (Role.DEVELOPER, Role.AUDITOR)
    fixed_fields = ("name",)
    mentions = {
        "approvers.users": "users",
        "escalation.approvers.users": "users",
        "preview.tool": "tools",
    }

    async def resolve(self, change: Change, spec: ApprovalPolicySpec) -> ApprovalPolicySpec:
        if any(stage.after_seconds >= spec.expires_in_seconds for stage in spec.escalation):
            raise Invalid(
                "An escalation stage would come after the approval has expired. "
                "Lower its `afterSeconds`, or raise `expiresInSeconds`.",
                place=["escalation"],
            )
        named = [spec.approvers, *(stage.approvers for stage in spec.escalation)]
        users = {user for approvers in named for user in approvers.users}
        if len(users) < spec.quorum and not any(approvers.groups for approvers in named):
            raise Invalid(
                f"Nobody could ever meet {spec.name!r}: it needs {spec.quorum} and names "
                f"{len(users)}. Add users or a group, or lower `quorum`.",
                code="unmeetable_policy",
                place=["approvers"],
            )
        if spec.preview:
            return spec.model_copy(update={"preview": await resolve_preview(change, spec.preview)})
        return spec


def requirement_of(policy: ApprovalPolicy) -> Requirement:
    rules = {field: getattr(policy.spec, field) for field in ApprovalRules.model_fields}
    return Requirement(policy=policy.key, **rules)


class Policies(Resource[PolicySpec, Policy]):
    """Administrators' Cedar policies."""

    name = "policies"
    noun = "policy"
    spec = PolicySpec
    table = Policy
    restricts = True
    # These are parts of the Cedar text, which `mentioned` parses.
    mentions = {
        "Agent": "agents",
        "Tool": "tools",
        "Action": "tools",
        "@approval": "approvalPolicies",
    }

    def mentioned(self, row: Policy, resource: str) -> Iterable[str]:
        policy = cedar.CedarPolicy(row.key, row.spec.cedar)
        try:
            named = cedar.entities_named(policy)
            named |= {("@approval", name) for name in cedar.approval_policies_named(policy)}
        except cedar.PolicyError:
            return ()
        return [name for kind, name in named if self.mentions.get(kind) == resource]


def permissions_to_call(tool: Tool) -> list[Permission]:
    """Returns the permissions that let an agent call the tool without needing approval."""
    return ["execute"] if tool.is_read_only else ["execute", "write"]


def missing_permissions(tool: Tool, held: Collection[Permission]) -> list[Permission]:
    """Returns the missing permissions that deny a call.

    If the tool only might write, a missing `write` does not deny the call, and a person decides.
    """
    required: list[Permission] = ["execute"]
    if tool.spec.category == "write":
        required.append("write")
    return [permission for permission in required if permission not in held]


def may_write(tool: Tool, listed: "ListedTool") -> bool:
    """Used when granting a whole server.

    An administrator's category overrides the server's hint.
    """
    if tool.spec.category:
        return not tool.is_read_only
    return listed.annotations.get("readOnlyHint") is not True


class Grants(Resource[GrantSpec, Grant]):
    """A grant gives an agent permissions on a tool."""

    name = "grants"
    noun = "grant"
    spec = GrantSpec
    table = Grant
    readers = (Role.DEVELOPER, Role.AUDITOR)
    developers_write = True
    fixed_fields = ("tool_id", "agent_id")
    references = {"tool_id": "tools", "agent_id": "agents"}
    mentions = {"conditions.approval_policy": "approvalPolicies"}
    nested_under = "tool_id"

    def key(self, spec: GrantSpec) -> str:
        return f"{spec.agent_id}/{spec.tool_id}"

    def suggested_id(self, spec: GrantSpec) -> str:
        return f"{spec.agent_id}.{spec.tool_id}"

    def visible_to(self, reader: Principal) -> ColumnElement[bool]:
        return of_own_agents(reader, Grant.agent_id)

    async def resolve(self, change: Change, spec: GrantSpec) -> GrantSpec:
        tool = await get_referenced(change, Tool, "tool", spec.tool_id)
        agent = await own_agent(change, spec.agent_id)
        permissions = sorted(set(spec.permissions))
        if "execute" in permissions and missing_permissions(tool, permissions):
            change.warnings.append(
                f"{agent.id!r} cannot call {tool.key!r}, which writes. Add the permission `write`."
            )
        return spec.model_copy(
            update={"tool_id": tool.id, "agent_id": agent.id, "permissions": permissions}
        )

    def is_request(self, actor: Principal) -> bool:
        return not actor.is_admin

    async def guarded_fields(self, change: Change, row: Grant) -> Collection[str]:
        return GrantSpec.model_fields.keys()

    async def saving(self, change: Change, row: Grant, before: GrantSpec | None) -> None:
        row.tool_id, row.agent_id = row.spec.tool_id, row.spec.agent_id


async def holds_grants(tx: Tx, agent: Agent) -> bool:
    """Requested grants count too, so the agent cannot change after an administrator's review."""
    held = exists().where(Grant.tenant_id == agent.tenant_id, Grant.agent_id == agent.id)
    return bool(await tx.scalar(select(held)))


class Delegates(Resource[DelegateSpec, Delegate]):
    """A delegate allows one agent to invoke another."""

    name = "delegates"
    noun = "delegate"
    spec = DelegateSpec
    table = Delegate
    readers = (Role.DEVELOPER, Role.AUDITOR)
    developers_write = True
    fixed_fields = ("caller_id", "agent_id")
    references = {"caller_id": "agents", "agent_id": "agents"}
    nested_under = "caller_id"

    def key(self, spec: DelegateSpec) -> str:
        return f"{spec.caller_id}/{spec.agent_id}"

    def suggested_id(self, spec: DelegateSpec) -> str:
        return f"{spec.caller_id}.{spec.agent_id}"

    def visible_to(self, reader: Principal) -> ColumnElement[bool]:
        return of_own_agents(reader, Delegate.caller_id)

    async def resolve(self, change: Change, spec: DelegateSpec) -> DelegateSpec:
        caller = await own_agent(change, spec.caller_id)
        agent = await get_referenced(change, Agent, "agent", spec.agent_id)
        if agent is caller:
            raise Invalid("An agent cannot invoke itself. Name another.")
        return spec.model_copy(update={"caller_id": caller.id, "agent_id": agent.id})

    def is_request(self, actor: Principal) -> bool:
        return not actor.is_admin

    async def saving(self, change: Change, row: Delegate, before: DelegateSpec | None) -> None:
        row.caller_id, row.agent_id = row.spec.caller_id, row.spec.agent_id


async def takes_part_in_delegation(tx: Tx, agent: Agent) -> bool:
    either_end = or_(Delegate.caller_id == agent.id, Delegate.agent_id == agent.id)
    return bool(
        await tx.scalar(select(exists().where(Delegate.tenant_id == agent.tenant_id, either_end)))
    )


WHOLE_TENANT = "tenant"


class Stops(Resource[StopSpec, Stop]):
    """While an emergency stop exists, the calls that it covers are denied."""

    name = "stops"
    noun = "emergency stop"
    spec = StopSpec
    table = Stop
    fixed_fields = ("agent_id", "tool_id", "tenant")
    mentions = {"agent_id": "agents", "tool_id": "tools"}
    is_urgent = True

    def key(self, spec: StopSpec) -> str:
        if spec.tenant:
            return WHOLE_TENANT
        return f"agent:{spec.agent_id}" if spec.agent_id else f"tool:{spec.tool_id}"

    def suggested_id(self, spec: StopSpec) -> str:
        return self.key(spec)

    def belongs_in_files(self, row: Stop) -> bool:
        """The next deployment must neither lift a stop, nor bring back one that was lifted."""
        return False

    async def resolve(self, change: Change, spec: StopSpec) -> StopSpec:
        if sum(map(bool, (spec.agent_id, spec.tool_id, spec.tenant))) != 1:
            raise Invalid("Say what to stop: one of `agentId`, `toolId` and `tenant: true`.")
        if spec.agent_id:
            agent = await get_referenced(change, Agent, "agent", spec.agent_id)
            return spec.model_copy(update={"agent_id": agent.id})
        if spec.tool_id:
            tool = await get_referenced(change, Tool, "tool", spec.tool_id)
            return spec.model_copy(update={"tool_id": tool.id})
        return spec
