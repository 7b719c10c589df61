"""The specs and tables for skills, their versions and their assignments."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, StringConstraints
from sqlalchemy import ForeignKeyConstraint
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.domain.model import Name, Prose
from orchestrator.infra.db.tables import Table, Typed, deleted_with
from orchestrator.infra.resources.resource import Spec
from orchestrator.infra.resources.tables import ResourceRow, refers_to


class SkillSpec(Spec):
    """A skill is a versioned set of instructions that agents can be given."""

    name: Name = Field(description="The skill's name.")
    instructions: Annotated[str, StringConstraints(min_length=1, max_length=100_000)] = Field(
        description="The text that an agent is given."
    )
    description: Prose | None = Field(None, description="What the skill is for.")
    category: Name | None = Field(None, description="A label for sorting skills.")
    tags: Annotated[list[Name], Field(max_length=32)] = Field(
        [], description="Labels for finding it."
    )
    visibility: Literal["private", "tenant"] = Field(
        "private",
        description="Whether only its owner, or every developer in the tenant, may read and "
        "assign it.",
    )


class Skill(ResourceRow):
    __tablename__ = "skills"

    spec: Mapped[SkillSpec] = mapped_column(Typed(SkillSpec))
    version: Mapped[int]
    is_shared: Mapped[bool]


class SkillVersion(Table):
    """An immutable version. It is deleted with its skill, so the id's next owner cannot read it."""

    __tablename__ = "skill_versions"
    __table_args__ = (deleted_with("skills", "skill_id", is_deferred=True),)

    tenant_id: Mapped[str] = mapped_column(primary_key=True)
    skill_id: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    spec: Mapped[SkillSpec] = mapped_column(Typed(SkillSpec))
    created_by: Mapped[str]
    created_at: Mapped[datetime]


class SkillAssignmentSpec(Spec):
    """A skill assignment gives a skill to an agent."""

    agent_id: Name = Field(description="The agent's id or name.")
    skill_id: Name = Field(description="The skill's id or name.")
    version: Annotated[int, Field(ge=1)] | None = Field(
        None, description="If unset, the agent gets the latest version."
    )


class SkillAssignment(ResourceRow):
    __tablename__ = "skill_assignments"

    spec: Mapped[SkillAssignmentSpec] = mapped_column(Typed(SkillAssignmentSpec))
    agent_id: Mapped[str]
    skill_id: Mapped[str]
    version: Mapped[int | None]

    @classmethod
    def constraints(cls) -> tuple[ForeignKeyConstraint, ...]:
        return refers_to("agents", "agent_id"), refers_to("skills", "skill_id")
