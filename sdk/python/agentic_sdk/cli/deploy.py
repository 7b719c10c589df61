"""`agentic deploy`: releases an agent from a folder, a URL or a manifest."""

import signal
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from agentic_sdk.cli import card, image, project, text_files
from agentic_sdk.cli.agent_lookup import id_in_manifest, require_agent
from agentic_sdk.cli.agent_resources import agent_named
from agentic_sdk.cli.client import AsJson, call
from agentic_sdk.cli.output import CommandError, progress, warn
from agentic_sdk.cli.plan import pending_approvals, plan_for
from agentic_sdk.cli.release import Detach, follow_release, print_and_exit, require_none_underway
from agentic_sdk.client import PlatformClient
from agentic_sdk.errors import ForbiddenError
from agentic_sdk.results import Agent, Applied, Change, Release
from agentic_sdk.wire import JsonObject, to_wire

_NOWHERE = dict.fromkeys(("agUiUrl", "a2aUrl", "container", "manifest"))
_RIGHTS = ("grants", "delegates")


def deploy(
    manifest: Annotated[Path | None, typer.Argument(help="Release this manifest.")] = None,
    registry: Annotated[
        str | None, typer.Option(help="Build the image, push it here, and run it.")
    ] = None,
    url: Annotated[str | None, typer.Option(help="Release the agent that is hosted here.")] = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Release a new version through its pipeline. Succeeds only if it goes live."""

    async def release(client: PlatformClient) -> Release:
        flags = sum(each is not None for each in (manifest, registry, url))
        settings = project.load(required=not flags)
        if (flags or sum(map(bool, (settings.manifest, settings.registry)))) > 1:
            raise CommandError("Give only one of a manifest, a registry and a URL.", "usage")
        deployment = _Deployment(client, settings, detach)
        if path := manifest if flags else settings.manifest:
            return await deployment.of_manifest(path)
        if chosen := registry if flags else settings.registry:
            return await deployment.of_image(chosen)
        if url if flags else settings.url:
            return await deployment.of_address(settings.address(url))
        raise CommandError(
            f"Say what to release: --registry, --url or a manifest, here or in {project.FILE}.",
            "usage",
        )

    print_and_exit(call(release, as_json), detach, as_json)


@dataclass(frozen=True)
class _Deployment:
    client: PlatformClient
    settings: project.Project
    detach: bool

    async def of_manifest(self, path: Path) -> Release:
        id = await id_in_manifest(self.client, text := text_files.read(path), path)
        agent = await self._existing(id) or await self.client.register_agent({"id": id, "name": id})
        release = await self.client.start_release(
            agent["id"],
            {"container": None},
            manifest=text,
            source=str(path),
            pipeline=self.settings.pipeline_config,
        )
        return await self._followed(release)

    async def of_address(self, url: str) -> Release:
        declared = await card.read(url)
        return await self._of_card(
            declared, await self._existing(declared.name), declared.addresses(url)
        )

    async def of_image(self, registry: str) -> Release:
        image.check_prerequisites(registry, self.settings.dockerfile)
        declared = await card.read_from_project(self.settings)
        agent = await self._existing(declared.name)
        with _interruptible():
            name = image.publish(registry, declared.name, self.settings.dockerfile)
        container = to_wire(self.settings.container) | {"image": name}
        return await self._of_card(declared, agent, {"container": container})

    async def _of_card(
        self, declared: card.AgentDeclaration, agent: Agent | None, home: JsonObject
    ) -> Release:
        fields, pipeline = declared.agent_fields(), self._pipeline(declared, agent)
        plan = await plan_for(self.client, declared, await self._new_servers())
        warn(plan.warnings + plan.leftovers())
        wanted, later = dict(plan.resources), {}
        new_agent = {} if agent else {"agents": [fields]}
        preview = await self._apply(wanted | new_agent, dry_run=True)
        # Once an agent has requested rights, a developer needs approval to give it an address. So a
        # first release comes before that request, unless its pipeline needs the rights or the
        # command is detached and could not request them later.
        is_first = not (plan.is_admin or (agent and agent["hasAddress"]))
        if is_first and not (self.detach or pipeline.get("evalSuiteId") or pipeline.get("signOff")):
            later = {kind: wanted.pop(kind) for kind in _RIGHTS if kind in wanted}
        if agent is None:
            await self._apply(new_agent)
            agent = await require_agent(self.client, declared.name)
        begun = await self.client.start_release(
            agent["id"], fields | _NOWHERE | home, pipeline=pipeline or None, resources=wanted
        )
        _report(change for change in preview["changes"] if change["resource"] in wanted)
        warn(await pending_approvals(self.client, declared.name, preview))
        try:
            release = await self._followed(begun)
            if later and release["status"] == "promoted":
                warn(await pending_approvals(self.client, declared.name, await self._apply(later)))
                later = {}
        finally:
            if later:
                warn(["Its grants are not asked for yet. The next `agentic deploy` does that."])
        return release

    def _pipeline(self, declared: card.AgentDeclaration, agent: Agent | None) -> JsonObject:
        """Merges the card's and the project's pipeline. With neither, keeps the live version's."""
        on_card, in_file = declared.config.get("pipelineConfig"), self.settings.pipeline_config
        if on_card is None and in_file is None and agent:
            on_card = agent["config"].get("pipelineConfig")
        if not isinstance(on_card, dict | None):
            raise CommandError("`config.pipelineConfig` must hold keys.", "invalid_card")
        return (on_card or {}) | (in_file or {})

    async def _new_servers(self) -> list[project.ToolServer]:
        """Returns the MCP servers that are not registered yet.

        The others are left alone: the live version uses them, and the project's URLs are often
        local.
        """
        known = []
        with suppress(ForbiddenError):
            known = [server["name"] async for server in self.client.paginate("/api/mcp-servers")]
        return [server for server in self.settings.mcp_servers if server.name not in known]

    async def _existing(self, name: str) -> Agent | None:
        """Returns the agent if it exists, and fails early if it cannot be released now."""
        if agent := await agent_named(self.client, name):
            # This fails unless the caller owns the agent.
            await self.client.list_versions(agent["id"], limit=1)
            await require_none_underway(self.client, agent["id"])
        return agent

    async def _apply(
        self, resources: Mapping[str, Sequence[JsonObject]], *, dry_run: bool = False
    ) -> Applied:
        applied = await self.client.apply(resources, dry_run=dry_run, merge=True)
        if not dry_run:
            _report(applied["changes"])
            warn(applied["warnings"])
        return applied

    async def _followed(self, release: Release) -> Release:
        warn(release["warnings"])
        return release if self.detach else await follow_release(self.client, release)


def _report(changes: Iterable[Change]) -> None:
    for change in changes:
        if change["action"] != "unchanged":
            progress(f"{change['action']} {change['resource']}/{change['id']}")


@contextmanager
def _interruptible() -> Iterator[None]:
    """Makes Ctrl-C act at once. asyncio would delay it to the next await, after the push."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
