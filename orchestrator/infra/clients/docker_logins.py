"""Finds a registry's credentials where `docker login` put them: in config.json, or in a helper."""

import asyncio
import base64
import logging
from contextlib import suppress
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints

from orchestrator.domain.json import JsonObject, parse

logger = logging.getLogger(__name__)

_HUB = "https://index.docker.io/v1/"
_HUB_HOSTS = ("docker.io", "index.docker.io", "registry-1.docker.io", "registry.hub.docker.com")
# A browser login to Docker Hub stores these beside the registry's credentials.
_HUB_SESSION = (f"{_HUB}access-token", f"{_HUB}refresh-token")
_HELPER_SECONDS = 20

_Helper = Annotated[str, StringConstraints(pattern=r"^[\w.-]*$")]


class _Entry(BaseModel):
    auth: str = ""
    username: str = ""
    password: str = ""
    identitytoken: str = ""


class DockerLogins(BaseModel):
    """The parts of Docker's config.json that hold credentials."""

    auths: dict[str, _Entry] = Field({}, repr=False)
    default_helper: _Helper = Field("", alias="credsStore")
    helpers: dict[str, _Helper] = Field({}, alias="credHelpers")

    async def for_image(self, image: str) -> JsonObject | None:
        """Returns the content of `X-Registry-Auth`, or None to pull without signing in."""
        first, slash, _ = image.partition("/")
        has_host = slash and ("." in first or ":" in first or first == "localhost")
        registry = _registry_of(first) if has_host else _HUB
        helpers = {_registry_of(key): name for key, name in self.helpers.items()}
        helper = helpers.get(registry, self.default_helper)
        login = (await _ask_helper(helper, registry) if helper else None) or self._stored(registry)
        return {**login, "serveraddress": registry} if login else None

    def _stored(self, registry: str) -> JsonObject | None:
        keys = [k for k in self.auths if _registry_of(k) == registry and k not in _HUB_SESSION]
        for key in sorted(keys, key=lambda key: key != registry):
            entry = self.auths[key]
            if entry.identitytoken:
                return {"identitytoken": entry.identitytoken}
            if entry.auth:
                try:
                    username, password = base64.b64decode(entry.auth).decode().split(":", 1)
                except ValueError:
                    logger.warning("The `auth` for %s is damaged. Run `docker login` again.", key)
                    continue
                return {"username": username, "password": password}
            if entry.password:
                return {"username": entry.username, "password": entry.password}
        return None


def _registry_of(key: str) -> str:
    host = key.rpartition("://")[2].partition("/")[0].lower()
    return _HUB if host in _HUB_HOSTS else host


async def _ask_helper(name: str, registry: str) -> JsonObject | None:
    """Asks for each pull, since some helpers give passwords that last only hours."""
    program, pipe = f"docker-credential-{name}", asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            program, "get", stdin=pipe, stdout=pipe, stderr=asyncio.subprocess.DEVNULL
        )
        try:
            async with asyncio.timeout(_HELPER_SECONDS):
                answer, _ = await process.communicate(registry.encode())
        finally:
            with suppress(ProcessLookupError):
                process.kill()
        if b"credentials not found" in answer:
            return None
        found = parse(answer)
        username, secret = found["Username"], found["Secret"]
    except (OSError, ValueError, LookupError, TypeError) as error:
        logger.warning(
            "%s gave no credentials for %s (%s). Check that it is on the PATH and works.",
            *(program, registry, type(error).__name__),
        )
        return None
    if username == "<token>":
        return {"identitytoken": secret}
    return {"username": username, "password": secret} if secret else None
