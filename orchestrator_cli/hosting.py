"""The operator's settings for agents' containers."""

import base64
from contextlib import AsyncExitStack
from pathlib import Path

from orchestrator.domain.json import JsonObject, parse
from orchestrator.infra.clients.docker import Engine, engine_client
from orchestrator.releases.pipeline.containers import Hosting
from orchestrator_cli.settings import Settings, StartupError


async def hosting_of(
    settings: Settings, public_url: str, public_keys: JsonObject, stack: AsyncExitStack
) -> Hosting | None:
    """Reads the Docker settings for agents' containers. Returns None if there is no Docker host."""
    if settings.docker_host is None:
        return None
    listed = settings.required("docker_registries", "ghcr.io/my-org").split(",")
    return Hosting(
        engine=Engine(await stack.enter_async_context(engine_client(settings.docker_host))),
        registries=[entry.strip().rstrip("/").lower() for entry in listed if entry.strip()],
        sign_ins=_sign_ins(settings.docker_config) if settings.docker_config else {},
        network=settings.docker_network,
        keep_seconds=settings.docker_keep_seconds,
        public_url=public_url,
        public_keys=public_keys,
    )


def _sign_ins(config: Path) -> dict[str, JsonObject]:
    sign_ins = {}
    try:
        for host, entry in parse(config.read_bytes())["auths"].items():
            username, _, password = base64.b64decode(entry["auth"]).decode().partition(":")
            sign_ins[host] = {"username": username, "password": password, "serveraddress": host}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        raise StartupError(
            "ORCHESTRATOR_DOCKER_CONFIG is not usable: it must be a config.json with an `auth` for "
            "each host under `auths`, as `docker login` writes it without a credential helper."
        ) from None
    return sign_ins
