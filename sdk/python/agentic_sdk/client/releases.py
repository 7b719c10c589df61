"""Client methods for releases, versions and containers."""

from typing import cast

from agentic_sdk.client.connection import Connection, path_segment, without_none
from agentic_sdk.results import (
    Agent,
    Container,
    Differences,
    JsonObject,
    OutputLine,
    Release,
    Version,
)


class Releases(Connection):
    async def start_release(
        self,
        agent_id: str,
        changes: JsonObject | None = None,
        *,
        manifest: str | None = None,
        source: str | None = None,
        pipeline: JsonObject | None = None,
        resources: JsonObject | None = None,
    ) -> Release:
        """Starts a release that applies `changes` to the agent's fields.

        `manifest` is YAML, which errors refer to as `source`. `resources` are tools, grants and
        skills as in `apply`, and are undone if the release fails.
        """
        body = {
            "agent": changes,
            "manifest": None if manifest is None else {"manifest": manifest, "source": source},
            "pipelineConfig": pipeline,
            "resources": resources,
        }
        return cast(Release, await self.post(f"{_agent(agent_id)}/releases", without_none(body)))

    async def get_release(self, release_id: str, *, wait: float = 0) -> Release:
        """Returns the release, after waiting up to `wait` seconds for it to end or halt."""
        return cast(Release, await self.get(_release(release_id), params={"wait": wait}))

    async def list_releases(self, agent_id: str, *, limit: int | None = None) -> list[Release]:
        """Lists the agent's releases, newest first."""
        return await self._list("/api/releases", {"agentId": agent_id}, limit)

    async def resume_release(self, release_id: str) -> Release:
        """Continues a halted release past the stage that failed."""
        return cast(Release, await self.post(f"{_release(release_id)}/resume"))

    async def cancel_release(self, release_id: str) -> Release:
        return cast(Release, await self.post(f"{_release(release_id)}/cancel"))

    async def roll_back(self, agent_id: str, version: int | None = None) -> Agent:
        """Rolls back to `version`. By default it ends a canary, or else goes back one version."""
        return cast(Agent, await self.post(f"{_agent(agent_id)}/rollback", {"version": version}))

    async def list_versions(self, agent_id: str, *, limit: int | None = None) -> list[Version]:
        """Lists the agent's versions, newest first."""
        return await self._list(f"{_agent(agent_id)}/versions", {}, limit)

    async def compare_versions(self, agent_id: str, before: int, after: int) -> Differences:
        path = f"{_agent(agent_id)}/differences"
        return cast(Differences, await self.get(path, params={"from": before, "to": after}))

    async def list_containers(self, agent_id: str) -> list[Container]:
        return cast(list[Container], (await self.get(f"{_agent(agent_id)}/containers"))["items"])

    async def read_container_output(
        self, agent_id: str, version: int, *, tail: int | None = None, since: str | None = None
    ) -> list[OutputLine]:
        """Returns the container's output. To follow it, pass the last line's `at` as `since`."""
        path = f"{_agent(agent_id)}/containers/{version}/logs"
        found = await self.get(path, params={"tail": tail, "since": since})
        return cast(list[OutputLine], found["items"])


def _agent(id: str) -> str:
    return f"/api/agents/{path_segment(id)}"


def _release(id: str) -> str:
    return f"/api/releases/{path_segment(id)}"
