"""The resources for skills and for their assignment to agents."""

from collections import defaultdict
from collections.abc import Collection

from sqlalchemy import ColumnElement, and_, func, or_, select, true

from orchestrator.domain.errors import Invalid
from orchestrator.domain.json import JsonObject
from orchestrator.domain.principals import Principal, Role
from orchestrator.domain.segments import AgentSkill
from orchestrator.infra.db.database import Tx
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import Resource, Standing, get_referenced
from orchestrator.registry.agents.resources import of_own_agents, own_agent
from orchestrator.registry.agents.tables import Agent
from orchestrator.registry.skills.tables import (
    Skill,
    SkillAssignment,
    SkillAssignmentSpec,
    SkillSpec,
    SkillVersion,
)


class SkillStanding(Standing):
    version: int


def readable_by(reader: Principal) -> ColumnElement[bool]:
    return true() if reader.can_read_all else or_(Skill.is_shared, Skill.owner_id == reader.id)


class Skills(Resource[SkillSpec, Skill]):
    name = "skills"
    noun = "skill"
    spec = SkillSpec
    table = Skill
    standing = SkillStanding
    readers = (Role.DEVELOPER, Role.AUDITOR)
    developers_write = True

    def visible_to(self, reader: Principal) -> ColumnElement[bool]:
        return readable_by(reader)

    async def guarded_fields(self, change: Change, row: Skill) -> Collection[str]:
        return SkillSpec.model_fields.keys() if await _is_used_by_others(change, row) else ()

    async def require_deletable(self, change: Change, row: Skill) -> None:
        if await _is_used_by_others(change, row):
            change.actor.require(to="delete a skill that someone else's agent uses")

    async def saving(self, change: Change, row: Skill, before: SkillSpec | None) -> None:
        if row.spec == before:  # Only a requested change was recorded.
            return
        row.version = row.version + 1 if before else 1
        row.is_shared = row.spec.visibility == "tenant"
        change.tx.add(
            SkillVersion(
                tenant_id=row.tenant_id,
                skill_id=row.id,
                version=row.version,
                spec=row.spec,
                created_by=change.actor.id,
                created_at=row.updated_at,
            )
        )

    def shown(self, row: Skill, reader: Principal) -> JsonObject:
        return row.spec.dump() | {"version": row.version}

    def audited(self, row: Skill) -> JsonObject:
        return {"name": row.key, "visibility": row.spec.visibility, "version": row.version}


async def _is_used_by_others(change: Change, skill: Skill) -> bool:
    its_agent = and_(Agent.tenant_id == skill.tenant_id, Agent.id == SkillAssignment.agent_id)
    uses = (
        select(SkillAssignment.id)
        .filter_by(tenant_id=skill.tenant_id, skill_id=skill.id)
        .join(Agent, its_agent)
        .where(Agent.owner_id != change.actor.id)
    )
    return await change.tx.scalar(uses.limit(1)) is not None


MAX_SKILLS_PER_AGENT = 50


class SkillAssignments(Resource[SkillAssignmentSpec, SkillAssignment]):
    name = "skillAssignments"
    noun = "skill assignment"
    spec = SkillAssignmentSpec
    table = SkillAssignment
    readers = (Role.DEVELOPER, Role.AUDITOR)
    developers_write = True
    fixed_fields = ("agent_id", "skill_id")
    references = {"agent_id": "agents", "skill_id": "skills"}
    nested_under = "agent_id"
    nested_as = "/skills"

    def key(self, spec: SkillAssignmentSpec) -> str:
        return f"{spec.agent_id}/{spec.skill_id}"

    def suggested_id(self, spec: SkillAssignmentSpec) -> str:
        return f"{spec.agent_id}.{spec.skill_id}"

    def visible_to(self, reader: Principal) -> ColumnElement[bool]:
        return of_own_agents(reader, SkillAssignment.agent_id)

    async def resolve(self, change: Change, spec: SkillAssignmentSpec) -> SkillAssignmentSpec:
        agent = await own_agent(change, spec.agent_id)
        skill = await get_referenced(
            change, Skill, "skill", spec.skill_id, readable_by(change.actor)
        )
        if (spec.version or 0) > skill.version:
            raise Invalid(
                f"The latest version of the skill {skill.id!r} is {skill.version}.",
                place=["version"],
            )
        return spec.model_copy(update={"agent_id": agent.id, "skill_id": skill.id})

    async def saving(
        self, change: Change, row: SkillAssignment, before: SkillAssignmentSpec | None
    ) -> None:
        spec = row.spec
        row.agent_id, row.skill_id, row.version = spec.agent_id, spec.skill_id, spec.version
        held = select(func.count(SkillAssignment.id)).where(
            SkillAssignment.tenant_id == row.tenant_id, SkillAssignment.agent_id == row.agent_id
        )
        if before is None and (await change.tx.scalar(held) or 0) >= MAX_SKILLS_PER_AGENT:
            raise Invalid(f"An agent may have {MAX_SKILLS_PER_AGENT} skills. Remove one first.")


async def skills_by_agent(tx: Tx, tenant_id: str) -> dict[str, list[AgentSkill]]:
    """Returns each agent's skills, in the order that they were assigned."""
    its_skill = and_(Skill.tenant_id == tenant_id, Skill.id == SkillAssignment.skill_id)
    its_version = and_(
        SkillVersion.tenant_id == tenant_id,
        SkillVersion.skill_id == Skill.id,
        SkillVersion.version == func.coalesce(SkillAssignment.version, Skill.version),
    )
    query = (
        select(SkillAssignment.agent_id, SkillVersion.version, SkillVersion.spec)
        .select_from(SkillAssignment)
        .join(Skill, its_skill)
        .join(SkillVersion, its_version)
        .where(SkillAssignment.tenant_id == tenant_id)
        .order_by(SkillAssignment.seq)
    )
    given = defaultdict(list)
    for agent_id, version, spec in await tx.execute(query):
        skill = AgentSkill(
            name=spec.name,
            version=version,
            instructions=spec.instructions,
            description=spec.description,
        )
        given[agent_id].append(skill)
    return dict(given)
