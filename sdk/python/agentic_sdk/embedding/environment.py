"""Builds the environment variables of an embedded server."""

import os
import re
from collections.abc import Iterable, Mapping

from agentic_sdk.providers import PROVIDERS

_PREFIX = "ORCHESTRATOR_"
# Other settings may describe a real deployment, whose database a script must not use by accident.
_INHERITED = (
    "CACHE_DIR",
    "CREDENTIAL_ENV",
    "LOG_LEVEL",
    "MCP_CONFIG",
    "OLD_SECRET_KEYS",
    "OUTBOUND_ALLOW",
    "OUTBOUND_DENY",
    "PROGRAMS_DIR",
    "SECRET_KEY",
)
_VARIABLE = re.compile(r"\{\{\s*(?:#if\s+)?env\.(\w+)", re.ASCII)
_PROVIDER = re.compile(r"""\bprovider["']?\s*:\s*["']?([\w-]+)""", re.ASCII)


def child_environment(manifests: Iterable[str], extra: Mapping[str, str]) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if _is_inherited(name)}
    environment |= {f"{_PREFIX}LOG_FORMAT": "text", **extra}
    if not environment.get(f"{_PREFIX}CREDENTIAL_ENV"):
        # The program that embeds the server is its operator, and chose these manifests.
        text = "\n".join(manifests)
        providers = {*PROVIDERS, *_PROVIDER.findall(text)}
        keys = {f"{provider.upper().replace('-', '_')}_API_KEY" for provider in providers}
        environment[f"{_PREFIX}CREDENTIAL_ENV"] = ",".join(
            sorted({*keys, *_VARIABLE.findall(text)})
        )
    return environment


def _is_inherited(name: str) -> bool:
    name = name.upper()  # The server's settings are case-insensitive.
    return not name.startswith(_PREFIX) or name.removeprefix(_PREFIX) in _INHERITED
