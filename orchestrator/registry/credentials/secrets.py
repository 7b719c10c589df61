"""Fetches the secrets of one call, and remembers them for scrubbing its response.

Never fetch one while a transaction is open: it takes a connection, and may call Vault.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from orchestrator.domain.errors import Conflict
from orchestrator.infra.clients.mcp import HttpServer, McpServer
from orchestrator.infra.templates import Path, Template, paths_in
from orchestrator.registry.credentials.errors import NoCredential
from orchestrator.registry.credentials.resolver import CredentialResolver, CredentialScope
from orchestrator.registry.credentials.scrubbing import Scrubber

_UNUSABLE = "credential_unusable"
_SOUNDS_SECRET = re.compile("authorization|cookie|key|passw|secret|token", re.IGNORECASE)


class Secrets:
    def __init__(self, credential_resolver: CredentialResolver, who: CredentialScope):
        self._credential_resolver = credential_resolver
        self._who = who
        self._found: dict[str, str | None] = {}
        self.scrubber = Scrubber()
        self.sources: dict[str, str] = {}
        """Whose each secret is: a credential's tier, or a connection's consent."""

    async def find(self, key: str) -> str | None:
        if key not in self._found:
            try:
                found = await self._credential_resolver.find(self._who, key)
            except Conflict as unreadable:
                raise NoCredential(unreadable.detail, code=unreadable.code) from None
            self._found[key] = found.value if found else None
            self.scrubber.remember(found.value if found else "")
            if found:
                self.sources[key] = found.tier.name
        return self._found[key]

    async def get(self, key: str) -> str:
        if (value := await self.find(key)) is None:
            raise NoCredential(
                f"There is no credential {key!r} for this agent and user. "
                "Store one under `credentials`."
            )
        return value

    async def values(self, paths: Iterable[Path]) -> dict[str, dict[str, str]]:
        """Returns the `secrets` and `env` values for these template paths.

        Raises NoCredential. Use it only for templates that an administrator wrote or approved.
        """
        values: dict[str, dict[str, str]] = {"secrets": {}, "env": {}}
        for path in sorted(paths):
            match path:
                case ("secrets", key):
                    values["secrets"][key] = await self.get(key)
                case ("env", name):
                    values["env"][name] = self._variable(name)
        return values

    async def headers(self, templates: Mapping[str, str]) -> dict[str, str]:
        try:
            paths = paths_in(dict(templates))
        except ValueError as error:
            raise NoCredential(f"A header is no template: {error}.", code=_UNUSABLE) from None
        values = await self.values(paths)
        headers = {name: Template(text).text(values) for name, text in templates.items()}
        for name, text in headers.items():
            if not (text.isascii() and text.isprintable()):
                raise NoCredential(
                    f"The credential for the header {name} holds a line break or a character "
                    "beyond ASCII, which a header cannot carry. Store it again without.",
                    code=_UNUSABLE,
                )
        self._remember_literals(headers.items())
        return headers

    async def server(self, server: McpServer) -> McpServer:
        if isinstance(server, HttpServer):
            headers = await self.headers(dict(server.headers))
            return replace(server, headers=tuple(headers.items()))
        self._remember_literals(server.env)
        return server

    def _variable(self, name: str) -> str:
        if (value := self._credential_resolver.outside.variable(self._who.tenant_id, name)) is None:
            raise NoCredential(
                f"The variable {name} is not set, or ORCHESTRATOR_CREDENTIAL_ENV does not allow "
                "it for this tenant. Ask the operator."
            )
        self.scrubber.remember(value)
        return value

    def _remember_literals(self, pairs: Iterable[tuple[str, str]]) -> None:
        """Remembers keys written directly into headers, but not `X-Stage: production`."""
        for name, text in pairs:
            counts_tokens = "tokens" in name.lower() and text.isdecimal()
            if _SOUNDS_SECRET.search(name) and not counts_tokens:
                has_scheme = name.lower().endswith("authorization")
                self.scrubber.remember(text.rpartition(" ")[2] if has_scheme else text)
