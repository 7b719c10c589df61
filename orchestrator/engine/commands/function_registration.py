"""Registers a program's functions as tools that run in the caller, and grants them to its agent.

Each tool remembers what its program declared last. So registering again carries over what changed
in the code, and leaves alone what a person changed here.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from pydantic import Field, StrictBool
from pydantic.json_schema import SkipJsonSchema

from orchestrator.domain.errors import Conflict, Invalid, Problem
from orchestrator.domain.json import JsonObject, is_same
from orchestrator.domain.model import Model, Name, parse_model
from orchestrator.engine.provisioning import function_changes
from orchestrator.governance.policy.resources import permissions_to_call
from orchestrator.governance.policy.tables import Grant, GrantSpec
from orchestrator.identity import keys
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.infra.resources.resource import find, in_tenant, plain_name
from orchestrator.infra.resources.tables import ResourceRow, Status
from orchestrator.registry.agents.resources import own_agent
from orchestrator.registry.agents.tables import Agent, AgentSpec
from orchestrator.registry.tools.tables import Declared, Tool, ToolSpec

Action = Literal["created", "updated", "approved", "shared", "kept", "unchanged"]


class FunctionSpec(ToolSpec):
    """A tool's fields, without an endpoint."""

    id: SkipJsonSchema[None] = None
    mcp_endpoint: SkipJsonSchema[None] = None
    http: SkipJsonSchema[None] = None
    input_schema: JsonObject
    require_approval: StrictBool | None = Field(
        None, description="By default its calls wait for approval, unless it is read-only."
    )


class FunctionRegistration(Model):
    agent: Name = Field(description="The agent's name. It is created if it is missing.")
    functions: list[FunctionSpec] = Field(min_length=1, max_length=1000)
    key: Literal["ifMissing", "new", "none"] = Field(
        "ifMissing", description="When to make an agent key. Only an administrator gets one."
    )
    dry_run: bool = False


class RegisteredFunction(Model):
    name: str
    action: Action = Field(
        description="`shared`: it uses an equal tool that was there already. "
        "`kept`: the tool differs, and is not this program's to change."
    )
    changes: list[str]
    status: Status = Field(description="`requested` while anything waits for an administrator.")
    require_approval: bool


class RegisteredFunctions(Model):
    agent_id: str
    functions: list[RegisteredFunction]
    agent_key: str | None = Field(description="A new key, which is shown only this once.")
    warnings: list[str]


async def register_functions(
    configuration: Configuration, change: Change, wanted: FunctionRegistration
) -> RegisteredFunctions:
    names = Counter(plain_name(function.name) for function in wanted.functions)
    if twice := [name for name, count in names.items() if count > 1]:
        raise Invalid(
            f"Two functions are named {twice[0]!r}, once characters outside A-Za-z0-9_- are "
            "written as _. Rename one.",
            place=["functions"],
        )
    is_new = await find(change.tx, Agent, change.tenant_id, wanted.agent) is None
    if is_new:
        await configuration.stores["agents"].create(change, AgentSpec(name=wanted.agent))
    agent = await own_agent(change, wanted.agent)
    functions = []
    for index, function in enumerate(wanted.functions):
        try:
            functions.append(await _Registrar(configuration, change, agent, is_new, function).run())
        except Problem as problem:
            problem.place = ("functions", index, *problem.place)
            raise
    key = await _key_for(change, agent, wanted)
    return RegisteredFunctions(agent_id=agent.id, functions=functions, agent_key=key, warnings=[])


async def _key_for(change: Change, agent: Agent, wanted: FunctionRegistration) -> str | None:
    actor = change.actor
    if wanted.key == "none" or wanted.dry_run:
        return None
    if wanted.key == "ifMissing" and await keys.has_key(change.tx, actor, agent.id):
        return None
    if not actor.is_admin:
        change.warnings.append(
            "Only an administrator can make the agent's key: "
            f"orchestrator keys create {agent.id} --user {actor.id}"
        )
        return None
    _, secret = await keys.issue(change.tx, actor, agent.id, actor.id, None)
    return secret


@dataclass
class _Registrar:
    """Registers and grants one function."""

    configuration: Configuration
    change: Change
    agent: Agent
    is_new_agent: bool
    function: FunctionSpec
    changes: list[str] = field(default_factory=list)

    async def run(self) -> RegisteredFunction:
        change, tools = self.change, self.configuration.stores["tools"]
        body = self.function.model_dump(exclude={"require_approval"}) | {"runs_in": "caller"}
        spec: ToolSpec = await tools.resource.resolve(change, parse_model(ToolSpec, body))
        tool = await find(change.tx, Tool, change.tenant_id, plain_name(spec.name))
        action: Action
        if tool is None:
            tool, action = await tools.create(change, spec), "created"
        elif not tool.spec.runs_in:
            raise _name_taken(spec, "an HTTP tool" if tool.spec.http else "an MCP tool")
        elif tool.spec.name != spec.name:
            raise _name_taken(spec, f"the tool {tool.spec.name!r}, which is known as {tool.id!r}")
        elif self._defines(tool):
            action = await self._update(tool, spec)
        else:
            action = await self._use(tool, spec)
        assert tool
        access = self._access(tool, spec)
        grant, is_changed = await self._grant(tool, access)
        if action == "created" or self._defines(tool):
            tool.declared = Declared(agent_id=self.agent.id, tool=spec.dump(), access=access)
        is_pending = _is_pending(tool) or bool(grant and _is_pending(grant))
        return RegisteredFunction(
            name=tool.key,
            action="kept" if grant is None else _overall(action, is_changed),
            changes=self.changes,
            status=Status.REQUESTED if is_pending else Status.ACTIVE,
            require_approval=grant is None or grant.spec.conditions.asks,
        )

    def _is_of_agent(self, tool: Tool) -> bool:
        return tool.declared is not None and tool.declared.agent_id == self.agent.id

    def _defines(self, tool: Tool) -> bool:
        return self._is_of_agent(tool) and tool.owner_id == self.change.actor.id

    async def _update(self, tool: Tool, spec: ToolSpec) -> Action:
        assert tool.declared
        current, declared = _as_requested(tool), spec.dump()
        # A developer's change overwrites nothing, because an administrator decides on it.
        taken, kept = function_changes.merge(
            tool.declared.tool, declared, current, overrides=not self.change.actor.is_admin
        )
        self._warn_of_kept(tool, kept)
        if not taken:
            return "unchanged"
        self.changes += function_changes.describe(current, taken)
        await self._patch("tools", tool, taken)
        holders = in_tenant(Grant, tool.tenant_id).filter_by(tool_id=tool.id)
        others = {grant.agent_id for grant in await self.change.tx.scalars(holders)}
        if others := others - {self.agent.id}:
            self.change.warnings.append(
                f"The change to {tool.key!r} also applies to {', '.join(sorted(others)):.300}."
            )
        return "updated"

    async def _use(self, tool: Tool, spec: ToolSpec) -> Action:
        """Uses a tool that another program or person defines, and never rewrites it."""
        change, declared = self.change, spec.dump()
        if change.actor.is_admin and _is_pending(tool):
            if not function_changes.differences(_as_requested(tool), declared):
                await self.configuration.stores["tools"].approve(change, tool.id, None)
                return "approved"
            if tool.status == Status.REQUESTED:
                raise Conflict(
                    f"{tool.owner_id!r} has requested a different tool {tool.key!r}. Approve or "
                    "delete that request, or rename your function.",
                    code="already_exists",
                )
        differing = function_changes.differences(tool.spec.dump(), declared)
        is_equal = not differing or bool(tool.declared and is_same(tool.declared.tool, declared))
        is_held = await self._held_grant(tool) is not None
        if is_equal:
            return "unchanged" if is_held else "shared"
        whose = f"registered by {tool.owner_id!r}"
        whose += f" for the agent {tool.declared.agent_id!r}" if tool.declared else ""
        fields = ", ".join(f"`{name}`" for name in differing)
        if not is_held or _is_less_safe(tool, spec):
            raise _name_taken(spec, f"a function with another {fields}, {whose}")
        change.warnings.append(
            f"The tool {tool.key!r} keeps its {fields}, because it was {whose}. "
            "Its owner or an administrator can edit it."
        )
        return "kept"

    def _access(self, tool: Tool, spec: ToolSpec) -> JsonObject:
        """A function counts as read-only only if both its code and the tool say so."""
        requested = Tool(spec=parse_model(ToolSpec, _as_requested(tool)))
        stricter = Tool(spec=spec) if requested.is_read_only else requested
        asks = self.function.require_approval
        return {
            "permissions": sorted(["read", *permissions_to_call(stricter)]),
            "requireApproval": not stricter.is_read_only if asks is None else asks,
        }

    async def _grant(self, tool: Tool, access: JsonObject) -> tuple[Grant | None, bool]:
        """Returns the grant, unless it was revoked, and whether it changed."""
        change, grants = self.change, self.configuration.stores["grants"]
        held, is_admin = await self._held_grant(tool), change.actor.is_admin
        if held is None and is_admin and self._is_of_agent(tool) and not self.is_new_agent:
            change.warnings.append(
                f"The grant of {tool.key!r} to {self.agent.id!r} was revoked, so its calls are "
                "refused. Grant it in the Portal, or delete the tool and register again."
            )
            return None, False
        ids = {"toolId": tool.id, "agentId": self.agent.id}
        if held is None:
            spec = parse_model(GrantSpec, ids | _grant_fields({}, access))
            return await grants.create(change, spec), True
        requested = _as_requested(held)
        current = {
            "permissions": requested["permissions"],
            "requireApproval": requested["conditions"].get("requireApproval", False),
        }
        if is_admin and _is_pending(held):
            # Any write by an administrator would put the whole request into effect.
            in_effect = held.spec.dump() if held.status == Status.ACTIVE else {}
            wanted = parse_model(GrantSpec, requested | _grant_fields(in_effect, access))
            if wanted == parse_model(GrantSpec, requested) and not _is_pending(tool):
                return await grants.approve(change, held.id, None), True
            change.warnings.append(
                f"The grant of {tool.key!r} to {self.agent.id!r} stays as it is, because a request "
                "differs from the code. Approve or reject it in the Portal, then register again."
            )
            return held, False
        may_change = self._defines(tool) and (is_admin or held.owner_id == change.actor.id)
        earlier = tool.declared.access if tool.declared and may_change else access
        taken, _ = function_changes.merge(earlier, access, current, overrides=not is_admin)
        if taken:
            self.changes += function_changes.describe(current, taken)
            await self._patch("grants", held, _grant_fields(requested, current | taken))
        if self.function.require_approval not in (None, (current | taken)["requireApproval"]):
            self._warn_of_kept(tool, ["requireApproval"])
        return held, bool(taken)

    async def _held_grant(self, tool: Tool) -> Grant | None:
        return await find(self.change.tx, Grant, tool.tenant_id, f"{self.agent.id}/{tool.id}")

    async def _patch(self, resource: str, row: ResourceRow, fields: JsonObject) -> None:
        """A request is replaced whole, so what it already asks for is sent again."""
        body = (row.requested_change or {}) | fields | {"requestedChange": None}
        await self.configuration.stores[resource].patch(self.change, row.id, body)

    def _warn_of_kept(self, tool: Tool, fields: list[str]) -> None:
        self.change.warnings.extend(
            f"`{name}` of {tool.key!r} is not as the code says, and stays as it was set here. "
            "An administrator can change it in the Portal."
            for name in fields
        )


def _is_less_safe(tool: Tool, spec: ToolSpec) -> bool:
    """Whether the code takes back its earlier claim that the tool is read-only or idempotent."""
    if tool.declared is None:
        return False
    earlier, function = Tool(spec=parse_model(ToolSpec, tool.declared.tool)), Tool(spec=spec)
    return (tool.is_read_only and earlier.is_read_only and not function.is_read_only) or (
        tool.is_safe_to_repeat and earlier.is_safe_to_repeat and not function.is_safe_to_repeat
    )


def _overall(action: Action, is_grant_changed: bool) -> Action:
    return "updated" if action == "unchanged" and is_grant_changed else action


def _is_pending(row: ResourceRow) -> bool:
    return row.status == Status.REQUESTED or bool(row.requested_change)


def _as_requested(row: ResourceRow) -> JsonObject:
    return dict(row.spec.dump()) | (row.requested_change or {})


def _grant_fields(grant: JsonObject, access: JsonObject) -> JsonObject:
    conditions = grant.get("conditions", {}) | {"requireApproval": access["requireApproval"]}
    return {"permissions": access["permissions"], "conditions": conditions}


def _name_taken(spec: ToolSpec, by: str) -> Conflict:
    return Conflict(
        f"The name {spec.name!r} is taken by {by}. Policies and totals know a tool by its name, "
        "so give your function another, or have an administrator edit that tool.",
        code="already_exists",
    )
