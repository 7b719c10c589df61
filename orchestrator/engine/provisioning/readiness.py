"""Checks that a manifest agent has all that it needs, before a run starts and fails halfway."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from orchestrator.domain.client_tools import ClientTool
from orchestrator.domain.errors import Invalid, Problem
from orchestrator.domain.json import Json, Place
from orchestrator.engine.provisioning import dependencies, model_settings, tool_bindings
from orchestrator.engine.provisioning.model_keys import key_for
from orchestrator.engine.provisioning.provisioner import Provisioner
from orchestrator.engine.provisioning.tool_bindings import NOT_READY
from orchestrator.governance.policy.snapshot import PolicyCache, PolicySnapshot
from orchestrator.identity.tables import User
from orchestrator.identity.tenants import system_in
from orchestrator.identity.tokens import principal_of
from orchestrator.infra.db.database import Database
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.infra.templates import Path, paths_in
from orchestrator.registry.agents.tables import Agent, AgentSpec
from orchestrator.registry.credentials.errors import NoCredential
from orchestrator.registry.credentials.resolver import CredentialResolver, StaticScope
from orchestrator.registry.credentials.secrets import Secrets
from orchestrator.registry.manifests import tools as written
from orchestrator.registry.manifests import uses, values
from orchestrator.registry.manifests.format import Approval, Llm, Media, Node, nodes_in
from orchestrator.registry.manifests.shapes import Shape
from orchestrator.registry.manifests.validation import validate_manifest
from orchestrator.registry.manifests.values import InvalidValue
from orchestrator.registry.tools.catalogue import Catalogue

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Readiness:
    database: Database
    policy_cache: PolicyCache
    configuration: Configuration
    catalogue: Catalogue
    provisioner: Callable[[Change, Agent], Provisioner]
    credential_resolver: CredentialResolver

    async def require(
        self,
        who: StaticScope,
        agent: Agent,
        given: Json,
        offered: Sequence[ClientTool],
        *,
        needs_handlers: bool = True,
    ) -> list[ClientTool]:
        """Checks the input and the agent's dependencies.

        Returns the caller's tools that the manifests use, as the manifests define them.
        """
        assert agent.spec.manifest
        try:
            values.initial_state(agent.spec.manifest, given, from_a_step=False)
        except InvalidValue as unfit:
            raise Invalid(unfit.message, code=unfit.code) from None
        return await self.require_dependencies(who, agent, offered, needs_handlers=needs_handlers)

    async def require_dependencies(
        self, who: StaticScope, agent: Agent, offered: Sequence[ClientTool], *, needs_handlers: bool
    ) -> list[ClientTool]:
        """Checks the agent's tools, skills and credentials.

        `agent` need not be the live version.
        """
        try:
            agents = await self.finish_provisioning(
                agent.tenant_id, [agent.id, *dependencies.invoked_by(agent)]
            )
            agents = {**agents, agent.id: agent}
            snapshot = await self._snapshot(agent.tenant_id)
            client_tools = _used_client_tools(agents.values(), offered, needs_handlers)
            for each in agents.values():
                _require_dependencies(each, snapshot, client_tools)
        except InvalidValue as lack:
            raise Invalid(lack.message, code=lack.code) from None
        for each in agents.values():
            await model_settings.require_honoured(each.spec.manifest)
            holder = StaticScope(who.tenant_id, each.id, who.user_id, who.owner_id)
            if missing := await missing_credentials(
                each.spec, Secrets(self.credential_resolver, holder)
            ):
                raise Invalid(missing[0][1], code=NOT_READY)
        return client_tools

    async def finish_provisioning(
        self, tenant_id: str, agent_ids: Iterable[str]
    ) -> Mapping[str, Agent]:
        """Finishes provisioning, and returns the agents with all that they can invoke.

        An import can leave work pending, because it contacts no server and may precede its skills.
        """
        async with self.database.reading() as tx:
            agents = await dependencies.load_with_dependencies(tx, tenant_id, agent_ids)
        try:
            for agent in agents.values():
                if agent.awaited:
                    await self._provision_pending(agent, agent.awaited.by)
            snapshot = await self._snapshot(tenant_id)
            granted = (name for id in agents for name in snapshot.grants.get(id, ()))
            if not all(snapshot.tools[name].has_schema for name in granted):
                await self.configuration.change(system_in(tenant_id), self.catalogue.pin_missing)
        except Problem as problem:
            raise InvalidValue(NOT_READY, problem.detail) from None
        return agents

    async def _provision_pending(self, agent: Agent, importer_id: str) -> None:
        async def write(change: Change) -> None:
            row = await change.tx.get(Agent, (agent.tenant_id, agent.id))
            if row and row.awaited and row.awaited.by == importer_id:
                provisioner = self.provisioner(change, row)
                await provisioner.provision(only=row.awaited.wants)
                # Nobody receives these warnings, unlike those of an import.
                for _, warning in provisioner.warnings:
                    logger.info("Agent %s of tenant %s: %s", agent.id, agent.tenant_id, warning)

        async with self.database.reading() as tx:
            importer = await tx.get(User, (agent.tenant_id, importer_id))
        if importer:
            await self.configuration.change(principal_of(importer), write)

    async def _snapshot(self, tenant_id: str) -> PolicySnapshot:
        async with self.database.reading() as tx:
            return await self.policy_cache.current(tx, tenant_id)


def _nodes(agent: AgentSpec) -> Iterator[tuple[Place, Node]]:
    return nodes_in(agent.manifest) if agent.manifest else iter(())


def _used_client_tools(
    agents: Iterable[Agent], offered: Sequence[ClientTool], needs_handlers: bool
) -> list[ClientTool]:
    by_name = {tool.name: tool for tool in offered}
    used: dict[str, ClientTool] = {}
    for entry in (e for a in agents for _, n in _nodes(a.spec) for _, e in uses.tools_of(n)):
        if isinstance(entry, written.LocalTools):
            names = (name for name in entry.tools if name in by_name or not needs_handlers)
            used |= {name: by_name.get(name) or ClientTool(name=name) for name in names}
        elif isinstance(entry, written.HandledTool) and (
            entry.name in by_name or not needs_handlers
        ):
            used[entry.name] = ClientTool(
                name=entry.name,
                description=entry.description,
                input_schema=Shape(entry.input_schema).schema,
                timeout_ms=entry.timeout_ms,
            )
    return list(used.values())


def _require_dependencies(
    agent: Agent, snapshot: PolicySnapshot, client_tools: Sequence[ClientTool]
) -> None:
    if agent.spec.manifest:
        try:
            # An earlier release may have stored the manifest under looser rules.
            validate_manifest(agent.spec.manifest)
        except Invalid as fault:
            message = f"Correct the manifest of {agent.id}, and import it again. {fault.detail}"
            raise InvalidValue(NOT_READY, message) from None
    skills = {skill.name for skill in snapshot.skills.get(agent.id, ())}
    for _, node in _nodes(agent.spec):
        list(tool_bindings.bind_tools(node, None, snapshot, client_tools))
        for name in node.skills if isinstance(node, Llm) else ():
            if name not in skills:
                raise InvalidValue(
                    NOT_READY, f"{agent.id} lacks the skill {name!r}. Create or assign it."
                )
        policy = node.approval_policy if isinstance(node, Approval) else None
        if policy and policy not in snapshot.approval_policies:
            message = f"There is no approval policy {policy!r}. An administrator can create it."
            raise InvalidValue(NOT_READY, message)
    for id in sorted(dependencies.invoked_by(agent) - snapshot.agents.keys()):
        raise InvalidValue(
            NOT_READY, f"{agent.id} invokes {id!r}, which does not exist. Import it."
        )


async def missing_credentials(agent: AgentSpec, secrets: Secrets) -> list[tuple[Place, str]]:
    """Lists the missing credentials. One model with a key suffices, as failover skips the rest."""
    missing = []
    for place, node in _nodes(agent):
        for within, entry in uses.tools_of(node):
            try:
                await secrets.values(_credentials_of(entry))
            except NoCredential as lack:
                missing.append(((*place, *within), lack.detail))
        if isinstance(node, Llm | Media) and (
            lack_of_key := await _missing_key_message(node, agent, secrets)
        ):
            missing.append(((*place, "model"), lack_of_key))
    return missing


def _credentials_of(entry: written.ToolEntry) -> set[Path]:
    match entry:
        case written.HttpTool():
            return entry.paths | (entry.auth.paths if entry.auth else set())
        case written.CallbackTool():
            return {("secrets", entry.secret)}
        case written.McpTools() if entry.url:
            return paths_in(entry.headers)
    return set()


async def _missing_key_message(node: Llm | Media, agent: AgentSpec, secrets: Secrets) -> str | None:
    try:
        for model in node.models:
            if model.base_url or await key_for(model, agent, secrets):
                return None
    except NoCredential as lack:
        return lack.detail
    return (
        f"The model {node.model.label} needs a key. Store the credential {node.model.key_name}, "
        "or set that variable and allow it in ORCHESTRATOR_CREDENTIAL_ENV."
    )
