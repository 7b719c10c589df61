"""Imports manifests as agents, in one transaction and without contacting any server."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Literal

from pydantic import Field

from orchestrator.domain.errors import Conflict, Invalid, Problem
from orchestrator.domain.json import JsonObject, Place
from orchestrator.domain.model import Id, Model, parse_model
from orchestrator.domain.principals import Principal
from orchestrator.engine.provisioning import dependencies, model_settings, readiness
from orchestrator.engine.provisioning.provisioner import Provisioner
from orchestrator.infra import yaml_files
from orchestrator.infra.resources.change import Change, Outcome
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.registry.agents.tables import Agent, AgentSpec
from orchestrator.registry.credentials.resolver import CredentialResolver, StaticScope
from orchestrator.registry.credentials.secrets import Secrets
from orchestrator.registry.manifests import loader, uses
from orchestrator.registry.manifests.format import (
    Llm,
    Node,
    SpawnedInline,
    custom_model_addresses,
    nodes_in,
)
from orchestrator.registry.manifests.loader import Source

IfExists = Literal["version", "skip", "fail"]
MAX_CHARACTERS = 4_000_000


class ManifestText(Model):
    id: Id | None = None
    manifest: str = Field(description="YAML.")
    source: str | None = Field(None, max_length=1000, description="What errors call it.")


class AgentImport(Model):
    agents: list[ManifestText] = Field(min_length=1, max_length=500)
    dry_run: bool = False
    if_exists: IfExists = "version"


class ImportedAgent(Model):
    id: str
    action: Literal["created", "updated", "unchanged", "skipped"]
    version: int


class AgentsImported(Model):
    agents: list[ImportedAgent]
    changes: list[Outcome]
    warnings: list[str]


@dataclass(frozen=True)
class Importer:
    configuration: Configuration
    provisioner: Callable[[Change, Agent], Provisioner]
    credential_resolver: CredentialResolver

    async def import_agents(self, actor: Principal, wanted: AgentImport) -> AgentsImported:
        self.configuration.stores["agents"].require_writer(actor)
        sources = await _read_checked(wanted.agents)

        async def write(change: Change) -> list[tuple[ImportedAgent, AgentSpec]]:
            change.contacts_servers = False
            before = await dependencies.load_with_dependencies(change.tx, change.tenant_id, sources)
            earlier = {id: agent.spec.manifest for id, agent in before.items()}
            saved = {id: await self._save(change, s, wanted.if_exists) for id, s in sources.items()}
            for id in await _dependency_order(change, sources):
                if id in saved and saved[id][0].action != "skipped":
                    await self._provision(change, id, sources[id], earlier.get(id))
            return list(saved.values())

        saved, change = await self.configuration.change(actor, write, dry_run=wanted.dry_run)
        warnings = [*change.warnings, *_approval_warnings(change)]
        for agent, spec in saved:
            secrets = Secrets(
                self.credential_resolver, StaticScope(actor.tenant_id, agent.id, actor.id, actor.id)
            )
            missing = (
                []
                if agent.action == "skipped"
                else await readiness.missing_credentials(spec, secrets)
            )
            warnings += [f"{sources[agent.id].where(at)}: {lack}" for at, lack in missing]
        return AgentsImported(
            agents=[agent for agent, _ in saved],
            changes=[outcome for outcome in change.outcomes if outcome.action != "unchanged"],
            warnings=list(dict.fromkeys(warnings)),
        )

    async def read_one(self, text: ManifestText, id: str) -> dict[str, Source]:
        """Parses one manifest.

        The result lists it first, then the agents that it defines inline.
        """
        return await _read_checked([text.model_copy(update={"id": id})])

    async def provision_candidate(
        self, change: Change, agent: Agent, sources: dict[str, Source]
    ) -> JsonObject:
        """Provisions a version that is not live yet, and returns that version's fields."""
        own, *inline = sources.values()
        for source in inline:
            row = await change.tx.get(Agent, (change.tenant_id, source.manifest.id))
            if row and row.spec.manifest != source.manifest:
                raise Conflict(
                    f"{source.where(())}: The live version spawns this agent too, so a release "
                    "cannot change it. Give it another id.",
                    code="already_exists",
                )
            await self._save(change, source, "version")
        spec = _spec_of(change, own, agent)
        for id in await _dependency_order(change, sources):
            if id in sources:
                candidate = Agent(
                    tenant_id=agent.tenant_id, id=id, owner_id=agent.owner_id, spec=spec
                )
                if id == agent.id:
                    await self._provision(change, id, sources[id], agent.spec.manifest, candidate)
                else:
                    await self._provision(change, id, sources[id], None)
        change.warnings += _approval_warnings(change)
        return spec.model_dump(mode="json", by_alias=True, exclude={"headers"})

    async def _save(
        self, change: Change, source: Source, if_exists: IfExists
    ) -> tuple[ImportedAgent, AgentSpec]:
        store, id = self.configuration.stores["agents"], source.manifest.id
        row = await change.tx.get(Agent, (change.tenant_id, id))
        before = row.version if row else None
        with _error_location(source):
            if row and if_exists == "fail":
                message = f"The agent {id!r} exists. Import it as a new version, or skip it."
                raise Conflict(message, code="already_exists", place=["id"])
            if row and if_exists == "skip":
                return ImportedAgent(id=id, action="skipped", version=row.version), row.spec
            spec = _spec_of(change, source, row)
            if row:
                await store.replace(change, row, spec)
            saved: Agent = row or await store.create(change, spec)
        action = "created" if not row else "unchanged" if saved.version == before else "updated"
        return ImportedAgent(id=id, action=action, version=saved.version), saved.spec

    async def _provision(
        self,
        change: Change,
        id: str,
        source: Source,
        earlier: Node | None,
        candidate: Agent | None = None,
    ) -> None:
        agent = candidate or await change.tx.get_one(Agent, (change.tenant_id, id))
        provisioner = self.provisioner(change, agent)
        provisioner.only_adds, provisioner.earlier = candidate is not None, earlier
        with _error_location(source):
            await provisioner.provision()
        change.warnings += [
            f"{source.where(place)}: {text}" for place, text in provisioner.warnings
        ]


async def _read_checked(texts: Sequence[ManifestText]) -> dict[str, Source]:
    sources = await asyncio.to_thread(_read, texts)
    for source in sources.values():
        async for place, problem in model_settings.unsent_settings(source.manifest):
            raise Invalid(f"{source.where(place)}: {problem}", code="invalid_manifest")
    return sources


def _read(texts: Sequence[ManifestText]) -> dict[str, Source]:
    if sum(len(text.manifest) for text in texts) > MAX_CHARACTERS:
        raise Invalid(f"One import may have {MAX_CHARACTERS:,} characters. Split it up.")
    sources: dict[str, Source] = {}
    values = 0
    for number, text in enumerate(texts):
        read = loader.read(text.manifest, text.source or text.id or f"agents.{number}", text.id)
        if (values := values + len(read.document.lines)) > yaml_files.MAX_VALUES:
            raise Invalid(f"One import may hold {yaml_files.MAX_VALUES:,} values. Split it up.")
        for source in _with_inline(_with_id(read, text.id or read.manifest.id)):
            if twin := sources.get(id := source.manifest.id):
                message = f"{source.where(('id',))}: {twin.where(('id',))} has the id {id!r} too."
                raise Invalid(f"{message} Change one.", code="invalid_manifest")
            sources[id] = source
    return sources


def _with_id(source: Source, id: str) -> Source:
    return replace(source, manifest=source.manifest.model_copy(update={"id": id}))


def _with_inline(source: Source) -> Iterator[Source]:
    """Yields the manifest and its inline agents, which must be registered to be spawned."""
    yield source
    for place, node in nodes_in(source.manifest):
        for number, each in enumerate(node.spawnable if isinstance(node, Llm) else ()):
            if isinstance(each, SpawnedInline):
                within = (*source.within, *place, "spawnable", number, "definition")
                inner = replace(source, manifest=each.definition, within=within)
                yield from _with_inline(
                    _with_id(inner, f"{source.manifest.id}.{each.definition.id}")
                )


def _spec_of(change: Change, source: Source, row: Agent | None) -> AgentSpec:
    """Builds the agent's spec. Fields that no manifest set, such as the risk class, are kept."""
    manifest, earlier = source.manifest, row.spec.manifest if row else None
    body = row.spec.dump() if row else {}
    limits = body.setdefault("limits", {})
    for key, limit, unit in (
        ("max_steps", "maxSteps", 1),
        ("token_budget", "maxTokens", 1),
        ("timeout_ms", "timeoutSeconds", 1000),
    ):
        if value := getattr(manifest, key):
            limits[limit] = value if unit == 1 else value / unit
        elif getattr(earlier, key, None):
            limits.pop(limit, None)
    if manifest.retention or (earlier and earlier.retention):
        body["retention"] = manifest.retention
    trusted = body.get("keyAddresses", [])
    if change.actor.is_admin:
        trusted = sorted(custom_model_addresses(manifest))
    for address in sorted(custom_model_addresses(manifest) - set(trusted)):
        change.warnings.append(
            f"{source.where(())}: No key is sent to {address} until an administrator adds it to "
            "the agent's `keyAddresses`."
        )
    named = {"id": manifest.id, "name": manifest.name or manifest.id}
    replaced = {
        "agUiUrl": None,
        "a2aUrl": None,
        "container": None,
        "description": manifest.description,
    }
    return parse_model(
        AgentSpec, body | named | replaced | {"manifest": manifest, "keyAddresses": trusted}
    )


async def _dependency_order(change: Change, sources: dict[str, Source]) -> list[str]:
    """Returns the agent ids, callees first. Raises Invalid for a cycle or an unknown `ref`."""
    agents = await dependencies.load_with_dependencies(change.tx, change.tenant_id, sources)
    invoked = {id: dependencies.invoked_by(agent) for id, agent in agents.items()}
    for id, source in sources.items():
        for place, other in _references(source):
            if uses.is_handoff(place) and (fault := _unfit_target(id, other, agents.get(other))):
                raise Invalid(f"{source.where(place)}: {fault}", code="invalid_manifest")
            if place[-1] == "ref" and not await change.tx.get(Agent, (change.tenant_id, other)):
                message = f"There is no agent with the id {other!r}. Import it too."
                raise Invalid(f"{source.where(place)}: {message}", code="unknown_reference")
        invoked[id] = {*invoked.get(id, ()), *(other for _, other in _references(source))}
    with suppress(CycleError):
        return list(TopologicalSorter(invoked).static_order())
    # Handoffs may form a cycle, which is how a conversation comes back. Its agents are listed
    # twice, since each copies grants that another gets only after it.
    invoked = {id: dependencies.invoked_by(a, handoffs=False) for id, a in agents.items()}
    for id, source in sources.items():
        called = (other for at, other in _references(source) if not uses.is_handoff(at))
        invoked[id] = {*invoked.get(id, ()), *called}
    try:
        return [*TopologicalSorter(invoked).static_order(), *agents]
    except CycleError as error:
        cycle = error.args[1][::-1]
        caller, callee = next(pair for pair in pairwise(cycle) if pair[0] in sources)
        place = next((at for at, other in _references(sources[caller]) if other == callee), ())
        message = f"These agents invoke each other in a cycle: {' → '.join(cycle)}."
        raise Invalid(
            f"{sources[caller].where(place)}: {message}", code="invalid_manifest"
        ) from None


def _unfit_target(id: str, target_id: str, target: Agent | None) -> str | None:
    if target_id == id:
        return "An agent cannot hand off to itself. Remove it from `handoffs`."
    if target and not isinstance(target.spec.manifest, Llm):
        return f"Only an `llm` agent can take over. List {target_id!r} under `tools` instead."
    return None


def _references(source: Source) -> Iterator[tuple[Place, str]]:
    for place, node in nodes_in(source.manifest):
        for within, id in uses.agents_of(node, source.manifest.id):
            yield (*place, *within), id


def _approval_warnings(change: Change) -> Iterator[str]:
    for outcome in change.outcomes if not change.actor.is_admin else ():
        if outcome.action == "created" and outcome.resource in ("tools", "grants", "delegates"):
            yield f"{outcome.resource}/{outcome.id} waits for an administrator's approval."


@contextmanager
def _error_location(source: Source) -> Iterator[None]:
    """Prefixes an error with its position in the manifest."""
    try:
        yield
    except Problem as problem:
        problem.detail, problem.place = f"{source.where(problem.place)}: {problem.detail}", ()
        raise
