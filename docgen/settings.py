"""The page of environment variables, from the `Settings` class."""

import re

from docgen.source import Undocumented, python_sources
from docgen.tables import default_of, description_of, table, type_of
from orchestrator.domain.json import JsonObject
from orchestrator_cli.settings import PREFIX, Settings

_INTRODUCTION = """\
Agentic Orchestrator reads its settings from environment variables. `orchestrator serve` needs none
of them. In a [deployment](../how-to/operations.md), give every `api` and `worker` process the same
ones. An empty variable counts as unset, and a value that cannot be used stops the process with a
message that names it.

Agents, tools and rules are not settings. They are [configuration](configuration.md)."""

# Each section has the settings whose names begin with one of its prefixes.
_SECTIONS = {
    "Address and keys": ("public_", "admin_", "secret_", "old_secret_", "allowed_"),
    "PostgreSQL": ("database_",),
    "Temporal": ("temporal_",),
    "Tools and credentials": ("mcp_", "vault_", "credential_"),
    "Outbound addresses, rates and capacity": (
        "outbound_",
        "a2a_",
        "requests_",
        "oauth_",
        "max_running",
    ),
    "Files": ("artifact_", "s3_"),
    "Containers": ("docker_",),
    "Logs and metrics": ("log_", "metrics_"),
}
_GUIDES = {
    "Address and keys": "[Credentials](../how-to/credentials.md) explains how to change the key.",
    "PostgreSQL": "See [PostgreSQL and Temporal](databases.md#postgresql) for the URL's options.",
    "Temporal": "See also [PostgreSQL and Temporal](databases.md#temporal).",
    "Tools and credentials": "See [Tools](tools.md#servers) and "
    "[Credentials](../how-to/credentials.md).",
    "Outbound addresses, rates and capacity": "[Limits](limits.md) explains each of these.",
    "Files": "See [the guide to files](../how-to/artifacts.md).",
    "Containers": "See [the guide to containers](../how-to/containers.md).",
    "Logs and metrics": "See [the guide to observability](../how-to/observability.md).",
}

# These are read before `Settings` is loaded, by the SDK, or by libraries.
_OTHER_VARIABLES = {
    "The embedded servers": {
        "ORCHESTRATOR_DATA_DIR": "Where `serve` keeps its data. On Linux the default is "
        "`~/.local/share/agentic-orchestrator`, or `/var/lib/agentic-orchestrator` for root.",
        "ORCHESTRATOR_CACHE_DIR": "Where `serve` installs PostgreSQL and Temporal.",
        "ORCHESTRATOR_PROGRAMS_DIR": "Folders in which `postgres` and `temporal` are already "
        "installed, separated as in `PATH`.",
    },
    "Commands and SDKs": {
        "AGENTIC_PLATFORM_URL": "The orchestrator's address. Without it, commands use the "
        "`orchestrator serve` that runs on this machine.",
        "AGENTIC_TOKEN": "Your token at that address.",
        "AGENTIC_AGENT_KEY": "The agent's key, for `@governed` functions and `agentic hook`.",
        "ORCHESTRATOR_DEBUG": "With `1`, `orchestrator` prints a traceback for an unexpected "
        "error. `AGENTIC_DEBUG` does the same for `agentic`.",
    },
    "An agent that the SDK serves": {
        "AGENTIC_HOST": "The address that it listens on. By default, loopback.",
        "AGENTIC_PORT": "The port that it listens on, in place of the one in its code.",
        "AGENTIC_TENANT": "The tenant whose requests it accepts. By default, `default`.",
        "AGENTIC_AGENT_ID": "Its id at the orchestrator. By default, its `name`.",
        "AGENTIC_PLATFORM_KEYS": "The content of the orchestrator's `/.well-known/jwks.json`, "
        "for an agent that cannot fetch it.",
    },
    "Standard variables": {
        "OTEL_EXPORTER_OTLP_ENDPOINT": "An OpenTelemetry collector that receives traces.",
        "HTTPS_PROXY": "A proxy for outbound requests, as is `HTTP_PROXY`.",
        "FORWARDED_ALLOW_IPS": "The reverse proxies whose `X-Forwarded-For` header is believed.",
    },
}


def page() -> list[str]:
    fields = Settings.model_json_schema()["properties"]
    blocks = ["# Settings", _INTRODUCTION]
    for title, prefixes in _SECTIONS.items():
        rows = [
            (f"`{PREFIX}{name.upper()}`", default_of(field), _meaning_of(name, field))
            for name, field in fields.items()
            if name.startswith(prefixes)
        ]
        blocks += [f"## {title}", table(("Variable", "Default", "Meaning"), rows), _GUIDES[title]]
    for title, variables in _OTHER_VARIABLES.items():
        others = [(f"`{name}`", meaning) for name, meaning in variables.items()]
        blocks += [f"## {title}", table(("Variable", "Meaning"), others)]
    _require_all("\n".join(blocks), {f"{PREFIX}{name.upper()}" for name in fields})
    return blocks


def _meaning_of(name: str, field: JsonObject) -> str:
    meaning, values = description_of(name, field), type_of(field, {})
    return meaning if values == "text" else f"{meaning} Values: {values}."


def _require_all(text: str, declared: set[str]) -> None:
    sources = python_sources("orchestrator", "orchestrator_cli", "sdk/python/agentic_sdk")
    read = re.findall(r'"((?:ORCHESTRATOR|AGENTIC)_[A-Z0-9_]*[A-Z0-9])"', "".join(sources))
    if missing := sorted(name for name in {*declared, *read} if f"`{name}`" not in text):
        raise Undocumented(f"Add {', '.join(missing)} to a section in docgen/settings.py.")
