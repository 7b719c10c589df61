"""Client methods for agents, tools, grants and skills."""

from collections.abc import Mapping, Sequence
from typing import cast

from agentic_sdk.client.connection import Connection, path_segment, without_none
from agentic_sdk.results import (
    Agent,
    Applied,
    Caller,
    Delegate,
    Exported,
    Grant,
    JsonObject,
    RegisteredFunctions,
    RegisteredTool,
    SkillAssignment,
    StoredSkill,
)


class Configuration(Connection):
    async def me(self) -> Caller:
        return cast(Caller, await self.get("/api/me"))

    async def apply(
        self,
        resources: Mapping[str, Sequence[JsonObject]],
        *,
        dry_run: bool = False,
        prune: bool = False,
        merge: bool = False,
        diff: bool = False,
        withheld: str | None = None,
    ) -> Applied:
        """Makes the configuration match `resources`, in one transaction.

        `prune` deletes unlisted resources of the kinds that are listed. With `merge`, an omitted
        field keeps its value. `diff` lists the fields that change. `withheld` starts the markers
        that stand for values which are to stay as they are stored.
        """
        body = {"resources": dict(resources), "dryRun": dry_run, "prune": prune, "merge": merge}
        options = without_none({"diff": diff or None, "withheld": withheld})
        return cast(Applied, await self.post("/api/apply", body | options))

    async def export(self) -> Exported:
        """Returns the configuration as a file for `orchestrator apply` has it, without secrets."""
        return cast(Exported, await self.get("/api/export"))

    async def register_agent(self, agent: JsonObject) -> Agent:
        return cast(Agent, await self.post("/api/agents", agent))

    async def list_agents(self, *, limit: int | None = None) -> list[Agent]:
        return await self._list("/api/agents", {}, limit)

    async def create_tool(self, tool: JsonObject) -> RegisteredTool:
        return cast(RegisteredTool, await self.post("/api/tools", tool))

    async def register_functions(
        self,
        agent: str,
        functions: Sequence[JsonObject],
        *,
        new_key: bool = False,
        dry_run: bool = False,
    ) -> RegisteredFunctions:
        """Registers tools that run in the caller, and grants them to the agent."""
        key = "new" if new_key else "ifMissing"
        body = {"agent": agent, "functions": list(functions), "key": key, "dryRun": dry_run}
        return cast(RegisteredFunctions, await self.post("/api/functions", body))

    async def list_tools(self, *, limit: int | None = None) -> list[RegisteredTool]:
        return await self._list("/api/tools", {}, limit)

    async def grant_tool(
        self,
        tool_id: str,
        agent_id: str,
        permissions: Sequence[str] = ("read", "execute"),
        conditions: JsonObject | None = None,
    ) -> Grant:
        """Grants the tool.

        A developer's grant is `requested` until an administrator approves it.
        """
        body = {"agentId": agent_id, "permissions": list(permissions), "conditions": conditions}
        return cast(
            Grant, await self.post(f"/api/tools/{path_segment(tool_id)}/grants", without_none(body))
        )

    async def list_grants(self, agent_id: str) -> list[Grant]:
        return [g async for g in self.paginate("/api/grants") if g["agentId"] == agent_id]

    async def list_delegates(self, agent_id: str) -> list[Delegate]:
        return await self._list(f"/api/agents/{path_segment(agent_id)}/delegates", {}, None)

    async def create_skill(self, skill: JsonObject) -> StoredSkill:
        return cast(StoredSkill, await self.post("/api/skills", skill))

    async def list_skills(self, *, limit: int | None = None) -> list[StoredSkill]:
        return await self._list("/api/skills", {}, limit)

    async def assign_skill(
        self, agent_id: str, skill_id: str, version: int | None = None
    ) -> SkillAssignment:
        """Assigns the skill. Without a `version`, the agent always gets the latest one."""
        path, body = _skills_of(agent_id), without_none({"skillId": skill_id, "version": version})
        return cast(SkillAssignment, await self.post(path, body))

    async def list_skill_assignments(self, agent_id: str) -> list[SkillAssignment]:
        return await self._list(_skills_of(agent_id), {}, None)


def _skills_of(agent_id: str) -> str:
    return f"/api/agents/{path_segment(agent_id)}/skills"
