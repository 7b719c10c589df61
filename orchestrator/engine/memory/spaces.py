"""Memory spaces, and which of them a run may read and write.

A space is a scope together with the user, agent or group that shares its entries.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import cast

from orchestrator.domain.errors import Forbidden, Invalid
from orchestrator.engine.runs.tables import Run
from orchestrator.registry.memory_settings.resources import EffectiveMemorySettings
from orchestrator.registry.memory_settings.tables import MemoryScope

TENANT = "tenant:"


def of_user(owner_id: str, user_id: str) -> str:
    """Includes the owning account, so a service cannot reach a person's memory by naming them."""
    return f"user:{owner_id}/{user_id}"


def of_agent(agent_id: str) -> str:
    return f"agent:{agent_id}"


def of_group(group: str) -> str:
    return f"group:{group}"


def scope_of(space: str) -> MemoryScope:
    return cast(MemoryScope, space.partition(":")[0])


def name_in(space: str, scope: MemoryScope) -> str | None:
    return space.partition(":")[2] if scope_of(space) == scope else None


@dataclass(frozen=True)
class MemoryAccess:
    """The spaces that a run may read and write.

    A delegated run has only the groups and write scopes that every agent in its chain has.
    """

    run: Run
    settings: EffectiveMemorySettings
    write_policies: Mapping[str, Collection[MemoryScope]]
    """The scopes that each `writePolicy` in the chain allows, by agent id."""

    @property
    def groups(self) -> list[str]:
        each = (set(self.settings.of(agent_id).groups or ()) for agent_id in self.run.chain)
        return sorted(set.intersection(*each))

    @property
    def readable(self) -> list[str]:
        own = [of_user(self.run.owner_id, self.run.user_id), of_agent(self.run.agent_id), TENANT]
        return [*own, *map(of_group, self.groups)]

    def require_write(self, scope: MemoryScope) -> None:
        for id, allowed in self.write_policies.items():
            if scope not in allowed:
                raise Forbidden(
                    f"The `writePolicy` of {id!r} does not let it change memory in the scope "
                    f"{scope!r}. It allows: {', '.join(sorted(allowed)) or 'none'}."
                )
        for agent_id in self.run.chain:
            writes = self.settings.of(agent_id).writes
            if scope not in (["user"] if writes is None else writes):
                raise Forbidden(
                    f"The agent {agent_id!r} may not change memory in the scope {scope!r}. "
                    "An administrator can add it to `writes` in its memory settings."
                )

    def space_to_write(self, scope: MemoryScope, group: str | None) -> str:
        self.require_write(scope)
        if scope != "group":
            if group:
                raise Invalid("`group` goes only with the scope `group`.")
            return next(space for space in self.readable if scope_of(space) == scope)
        if group not in self.groups:
            raise Forbidden(f"Set `group` to one of yours: {', '.join(self.groups) or 'none'}.")
        return of_group(group)
