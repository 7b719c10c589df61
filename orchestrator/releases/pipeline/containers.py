"""Runs a container for each agent version that needs one, for as long as the version is in use."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from sqlalchemy import delete, exists, func, or_, select, update
from sqlalchemy.dialects.postgresql import insert

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Conflict, Invalid, NotFound, Problem, TooMany
from orchestrator.domain.json import JsonObject, compact
from orchestrator.domain.principals import SYSTEM
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.audit import trail
from orchestrator.infra.clients.docker import ContainerState, Engine, LogLine
from orchestrator.infra.clients.docker_logins import DockerLogins
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.db.tables import new_id
from orchestrator.infra.resources.change import Change
from orchestrator.infra.templates import Template, paths_in
from orchestrator.registry.agents.container import ContainerSpec
from orchestrator.registry.agents.tables import Agent, AgentVersion, Container
from orchestrator.registry.credentials.resolver import CredentialResolver, StaticScope
from orchestrator.registry.credentials.scrubbing import Scrubber
from orchestrator.registry.credentials.secrets import Secrets
from orchestrator.releases.evaluations.tables import Evaluation
from orchestrator.releases.pipeline.stages import StageInput, StageResult, failed, passed, skipped
from orchestrator.releases.pipeline.tables import Release

logger = logging.getLogger(__name__)

MAX_IN_A_TENANT = 100
_KEYS_VARIABLE = "AGENTIC_PLATFORM_KEYS"


@dataclass(frozen=True)
class HostingSettings:
    """The operator's container settings."""

    engine: Engine
    registries: Sequence[str]
    logins: DockerLogins
    network: str | None
    keep_seconds: float
    public_url: str
    public_keys: JsonObject
    """The key set that verifies our requests, with the current key first."""


async def require_hostable_versions(hosting: HostingSettings | None, change: Change) -> None:
    if change.touched("agents", "releases"):
        new = select(AgentVersion.spec).filter_by(tenant_id=change.tenant_id, holdings=None)
        for spec in await change.tx.scalars(new):
            if spec.container:
                _require_allowed_image(hosting, spec.container)


@dataclass(frozen=True)
class Containers:
    database: Database
    credential_resolver: CredentialResolver
    hosting: HostingSettings | None

    async def start_stage(self, target: StageInput) -> StageResult:
        if target.candidate.spec.container is None:
            return skipped("It has no container.")
        found = await self.start(target.candidate, target.release.owner_id)
        if found.state == "running":
            return passed("Its container is running.")
        return failed(f"Its container ended with {found.exit_code}. Its log should say why.")

    async def start(self, version: AgentVersion, actor_id: str) -> ContainerState:
        spec = _spec_of(version)
        hosting, name = (
            _require_allowed_image(self.hosting, spec),
            await self._claim(version, actor_id),
        )
        engine = hosting.engine
        if await engine.inspect(name, spec.port) is None:
            values = await self._secrets(version).values(paths_in(spec.env))
            env = {key: Template(text).text(values) for key, text in spec.env.items()}
            await engine.pull(spec.image, await hosting.logins.for_image(spec.image))
            about = _caller_settings(hosting, version)
            await engine.create(
                name, _container_config(version, spec, about | env, hosting.network)
            )
        await engine.start(name)
        return await self._locate(version, name) or _GONE

    async def stop(self, version: AgentVersion, actor_id: str) -> ContainerState:
        hosting, name = _require_hosting(self.hosting), await self._name_of(version)
        async with self.database.transaction() as tx:
            await tx.execute(
                update(Container).filter_by(name=name).values(is_stopped=True, url=None)
            )
            _audit(tx, version, actor_id, "stopped")
        await hosting.engine.stop(name)
        return await self.inspect(version)

    async def inspect(self, version: AgentVersion) -> ContainerState:
        engine, port = _require_hosting(self.hosting).engine, _spec_of(version).port
        return await engine.inspect(await self._name_of(version), port) or _GONE

    async def logs(self, version: AgentVersion, tail: int, since: datetime | None) -> list[LogLine]:
        """Redacts secrets, since the owner may not know the credentials that an admin supplied."""
        engine, name = _require_hosting(self.hosting).engine, await self._name_of(version)
        scrubber = _scrubber_for(_spec_of(version), await engine.environment(name))
        lines = await engine.logs(name, tail, since)
        return [replace(line, text=scrubber.text(line.text)) for line in lines]

    async def reconcile(self) -> None:
        """Updates containers' ports, replaces lost containers and removes unused ones."""
        if self.hosting is None:
            return
        async with self.database.transaction() as tx:
            until = now() + timedelta(seconds=self.hosting.keep_seconds)
            await tx.execute(update(Container).where(_IS_IN_USE).values(keep_until=until))
            rows = await tx.execute(
                select(Container, AgentVersion, _IS_IN_USE).where(_JOIN_VERSION)
            )
            found = list(rows)
        for row, version, is_in_use in found:
            try:
                if not is_in_use and row.keep_until < now():
                    await self._remove(version, row.name)
                elif not row.is_stopped:
                    found_now = await self._locate(version, row.name)
                    if is_in_use and (not found_now or await self._remove_if_key_changed(row.name)):
                        await self.start(version, SYSTEM)
            except Problem as problem:
                logger.warning("The container %s was not tended: %s", row.name, problem.detail)

    async def _remove_if_key_changed(self, name: str) -> bool:
        """A container that has only older signing keys would reject our requests."""
        hosting = _require_hosting(self.hosting)
        given = (await hosting.engine.environment(name)).get(_KEYS_VARIABLE)
        if given is None or hosting.public_keys["keys"][0]["kid"] in given:
            return False
        await hosting.engine.remove(name)
        return True

    async def _claim(self, version: AgentVersion, actor_id: str) -> str:
        """Records the container before it is created, so that none is ever leaked."""
        seconds = _require_hosting(self.hosting).keep_seconds
        fresh = {"is_stopped": False, "keep_until": now() + timedelta(seconds=seconds)}
        claim = insert(Container).values(**_key_of(version), name=f"agent-{new_id()}", **fresh)
        claim = claim.on_conflict_do_update(index_elements=list(_key_of(version)), set_=fresh)
        async with self.database.transaction() as tx:
            name = (await tx.execute(claim.returning(Container.name))).scalar_one()
            held = select(func.count()).where(Container.tenant_id == version.tenant_id)
            if (await tx.scalar(held) or 0) > MAX_IN_A_TENANT:
                raise TooMany(
                    f"A tenant may have {MAX_IN_A_TENANT} containers. Wait for some to go."
                )
            _audit(tx, version, actor_id, "started")
        return name

    async def _locate(self, version: AgentVersion, name: str) -> ContainerState | None:
        hosting, port = _require_hosting(self.hosting), _spec_of(version).port
        found, url = await hosting.engine.inspect(name, port), None
        if found and found.state == "running":
            place = f"{name}:{port}" if hosting.network else f"127.0.0.1:{found.host_port}"
            url = f"http://{place}/ag-ui"
        moved = update(Container).filter_by(name=name).where(Container.url.is_distinct_from(url))
        async with self.database.transaction() as tx:
            await tx.execute(moved.values(url=url))
        return found

    async def _remove(self, version: AgentVersion, name: str) -> None:
        await _require_hosting(self.hosting).engine.remove(name)
        unused = delete(Container).filter_by(name=name).where(Container.keep_until < now())
        async with self.database.transaction() as tx:
            if await tx.scalar(unused.returning(Container.name)):
                _audit(tx, version, SYSTEM, "removed")

    async def _name_of(self, version: AgentVersion) -> str:
        async with self.database.reading() as tx:
            if name := await tx.scalar(select(Container.name).filter_by(**_key_of(version))):
                return name
        raise NotFound(f"Version {version.version} has no container. Start it first.")

    def _secrets(self, version: AgentVersion) -> Secrets:
        return Secrets(self.credential_resolver, StaticScope(version.tenant_id, version.agent_id))


_GONE = ContainerState("removed", None, None, None)
_JOIN_VERSION = (
    (AgentVersion.tenant_id == Container.tenant_id)
    & (AgentVersion.agent_id == Container.agent_id)
    & (AgentVersion.version == Container.version)
)
_IS_IN_USE = or_(
    *(
        exists().where(
            table.tenant_id == Container.tenant_id,
            agent_id == Container.agent_id,
            version == Container.version,
            *only,
        )
        for table, agent_id, version, *only in (
            (Agent, Agent.id, Agent.version),
            (Release, Release.agent_id, Release.version, Release.finished_at.is_(None)),
            (Run, Run.agent_id, Run.agent_version, Run.finished_at.is_(None)),
            (
                Evaluation,
                Evaluation.agent_id,
                Evaluation.agent_version,
                Evaluation.finished_at.is_(None),
            ),
        )
    )
)


def _require_hosting(hosting: HostingSettings | None) -> HostingSettings:
    if hosting is None:
        raise Conflict(
            "This orchestrator runs no containers. Host the agent elsewhere and give its URL, "
            "or have the operator set ORCHESTRATOR_DOCKER_HOST.",
            code="containers_off",
        )
    return hosting


def _require_allowed_image(hosting: HostingSettings | None, spec: ContainerSpec) -> HostingSettings:
    hosting = _require_hosting(hosting)
    if not any(spec.image.startswith(f"{registry}/") for registry in hosting.registries):
        raise Invalid(
            f"Images must come from {' or '.join(hosting.registries)}. Push it there, or have the "
            "operator extend ORCHESTRATOR_DOCKER_REGISTRIES.",
            code="registry_not_allowed",
        )
    return hosting


def _caller_settings(hosting: HostingSettings, version: AgentVersion) -> dict[str, str]:
    """Returns the variables that the SDKs use to verify our requests.

    They include the keys, because the container may be unable to reach our URL.
    """
    return {
        "AGENTIC_PLATFORM_URL": hosting.public_url,
        "AGENTIC_TENANT": version.tenant_id,
        "AGENTIC_AGENT_ID": version.agent_id,
        _KEYS_VARIABLE: compact(hosting.public_keys),
    }


def _spec_of(version: AgentVersion) -> ContainerSpec:
    if version.spec.container is None:
        raise NotFound(f"Version {version.version} has no `container`.")
    return version.spec.container


def _scrubber_for(spec: ContainerSpec, given: Mapping[str, str]) -> Scrubber:
    """Uses the container's own environment, since a credential may have been changed or deleted."""
    scrubber = Scrubber()
    for key, template in spec.env.items():
        if paths_in(template):
            value = given.get(key, "")
            for secret in (value, *_inserted(template, value)):
                for part in (secret, *map(str.strip, secret.splitlines())):
                    scrubber.remember(part)
    return scrubber


def _inserted(template: str, value: str) -> Iterator[str]:
    """Yields the parts of `value` that fill the placeholders of `template`."""
    first, *between, last = re.split(r"\{\{[^{}]*\}\}", template)
    rest = value.removeprefix(first).removesuffix(last)
    for text in filter(None, between):
        part, _, rest = rest.partition(text)
        yield part
    yield rest


def _key_of(version: AgentVersion) -> JsonObject:
    return {
        "tenant_id": version.tenant_id,
        "agent_id": version.agent_id,
        "version": version.version,
    }


def _audit(tx: Tx, version: AgentVersion, actor_id: str, action: str) -> None:
    data = {"resource": "containers", "id": version.agent_id, "agentVersion": version.version}
    trail.record_change(tx, version.tenant_id, actor_id, data | {"action": action})


def _container_config(
    version: AgentVersion, spec: ContainerSpec, env: Mapping[str, str], network: str | None
) -> JsonObject:
    """Returns the Docker configuration of a container: unprivileged, with resource limits."""
    port, memory = f"{spec.port}/tcp", spec.memory_mb * 2**20
    variables = {"HOME": "/tmp", **env, "AGENTIC_HOST": "0.0.0.0", "AGENTIC_PORT": spec.port}
    on_loopback = {"PortBindings": {port: [{"HostIp": "127.0.0.1", "HostPort": ""}]}}
    return {
        "Image": spec.image,
        "User": "10001:10001",
        "Env": [f"{name}={value}" for name, value in variables.items()],
        "ExposedPorts": {port: {}},
        "Labels": {
            "orchestrator.tenant": version.tenant_id,
            "orchestrator.agent": version.agent_id,
            "orchestrator.version": str(version.version),
        },
        "HostConfig": {
            "CapDrop": ["ALL"],
            "SecurityOpt": ["no-new-privileges"],
            "ReadonlyRootfs": True,
            "Tmpfs": {"/tmp": "size=64m"},
            "Memory": memory,
            "MemorySwap": memory,
            "NanoCpus": round(spec.cpus * 10**9),
            "PidsLimit": 256,
            "Init": True,
            "LogConfig": {"Type": "local"},
            "RestartPolicy": {"Name": "unless-stopped"},
            **({"NetworkMode": network} if network else on_loopback),
        },
    }
