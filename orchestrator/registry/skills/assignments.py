"""Which agent is given which skill."""

from collections import defaultdict

from sqlalchemy import ColumnElement, and_, func, select

from orchestrator.domain.errors import Invalid
from orchestrator.domain.people import Principal, Role
from orchestrator.domain.segments import GivenSkill
from orchestrator.infra.db.database import Tx
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import Resource, referenced
from orchestrator.registry.agents.agents import of_own_agents, own_agent
from orchestrator.registry.skills.skills import readable_by
from orchestrator.registry.skills.tables import (
    Skill,
    SkillAssignment,
    SkillAssignmentSpec,
    SkillVersion,
)

MOST_FOR_ONE_AGENT = 50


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
        skill = await referenced(change, Skill, "skill", spec.skill_id, readable_by(change.actor))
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
        if before is None and (await change.tx.scalar(held) or 0) >= MOST_FOR_ONE_AGENT:
            raise Invalid(f"An agent may have {MOST_FOR_ONE_AGENT} skills. Remove one first.")


async def skills_by_agent(tx: Tx, tenant_id: str) -> dict[str, list[GivenSkill]]:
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
        skill = GivenSkill(
            name=spec.name,
            version=version,
            instructions=spec.instructions,
            description=spec.description,
        )
        given[agent_id].append(skill)
    return dict(given)
