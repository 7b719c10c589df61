"""Turns one entry of an MCP file into a server. A ValueError names the place and the remedy."""

import json
import re
from difflib import get_close_matches
from itertools import chain

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from orchestrator.domain.json import Json
from orchestrator.infra.clients.mcp.config import HttpServer, McpServer, StdioServer
from orchestrator.infra.clients.mcp.config_variables import Variables, read_env_file

_LABELS = {"name", "description", "gallery", "version", "comment", "note"}
# Settings that we keep on tools and grants, or that only matter inside an editor.
_IGNORED = {"autoApprove", "alwaysAllow", "trust", "timeout", "alwaysLoad", "dev", "sandbox"}
_COMMENT_MARKS = ("//", "#", "_comment", "$comment")
_NO_FILTER = "filtering tools here is not supported. Remove it, and grant only the tools you want"
_NO_SIGN_IN = 'signing in from this file is not supported. Remove it, and give a token in "headers"'
# What we cannot do, each with the values that ask for nothing.
_UNSUPPORTED: dict[str, tuple[str, list[Json]]] = {
    "tools": (_NO_FILTER, [["*"], "*"]),
    "disabledTools": (_NO_FILTER, [[]]),
    "excludeTools": (_NO_FILTER, [[]]),
    "includeTools": (_NO_FILTER, []),
    "oauth": (_NO_SIGN_IN, [False]),
    "auth": (_NO_SIGN_IN, []),
    "headersHelper": (_NO_SIGN_IN, []),
    "sandboxEnabled": ("there is no sandbox here. Remove it, and run a container", [False]),
}
_HTTP_TYPES = ("", "http", "streamablehttp", "sse")


class _Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, extra="allow")

    type: str = Field("", validation_alias=AliasChoices("type", "transport", "transportType"))
    disabled: bool = False
    enabled: bool = True
    command: str = ""
    args: list[str] | None = None
    env: dict[str, str | bool | None] | None = None
    envFile: str | None = None
    cwd: str | None = None
    url: str = Field("", validation_alias=AliasChoices("url", "serverUrl", "httpUrl"))
    headers: dict[str, str] | None = None


def server_of(fields: Json, place: str, variables: Variables, cwd: str | None) -> McpServer | None:
    """Returns None for an entry that is switched off. `cwd` is the default for a program."""
    if not isinstance(fields, dict):
        raise ValueError(f'{place}: write an object with "command" or "url"')
    try:
        entry = _Entry.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        within = ".".join(map(str, first["loc"][:2]))
        raise ValueError(f"{place}.{within}: {first['msg']}") from None
    if entry.disabled or not entry.enabled:
        return None
    _refuse_unknown_keys(entry, place)
    return _http(entry, place, variables) if entry.url else _stdio(entry, place, variables, cwd)


def is_comment(key: str) -> bool:
    return key.startswith(_COMMENT_MARKS)


def _refuse_unknown_keys(entry: _Entry, place: str) -> None:
    for key, value in (entry.model_extra or {}).items():
        if key in _UNSUPPORTED:
            problem, harmless = _UNSUPPORTED[key]
            if value is not None and value not in harmless:
                raise ValueError(f"{place}.{key}: {problem}")
        elif key not in _LABELS | _IGNORED and not is_comment(key):
            near = get_close_matches(key, _Entry.model_fields, n=1)
            remedy = f'Did you mean "{near[0]}"? Rename or remove it' if near else "Remove it"
            raise ValueError(f"{place}.{key}: this key would have no effect. {remedy}")


def _http(entry: _Entry, place: str, variables: Variables) -> HttpServer:
    if entry.command:
        raise ValueError(f'{place}: has both "command" and "url". Keep one')
    if (transport := re.sub("[-_]", "", entry.type.lower())) not in _HTTP_TYPES:
        raise ValueError(
            f'{place}.type: the "{entry.type}" transport is not supported with "url". '
            'Give the type "http" for Streamable HTTP, or "sse"'
        )
    for key in ("args", "env", "envFile", "cwd"):
        if getattr(entry, key):
            raise ValueError(f'{place}.{key}: only a server with "command" takes it. Remove it')
    url = variables.expand(entry.url, f"{place}.url").strip()
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError(f"{place}.url: start it with http:// or https://")
    headers = tuple(
        (name, variables.expand(value, f"{place}.headers.{name}"))
        for name, value in (entry.headers or {}).items()
    )
    return HttpServer(url, headers, sse=transport == "sse")


def _stdio(entry: _Entry, place: str, variables: Variables, cwd: str | None) -> StdioServer:
    if not entry.command:
        raise ValueError(f'{place}: add "command" to start a program, or "url" to reach a server')
    if entry.type.lower() not in ("", "stdio", "local"):
        raise ValueError(f'{place}.type: a server with "command" has the type "stdio". Correct it')
    if entry.headers:
        raise ValueError(f'{place}.headers: only a server with "url" takes it. Use "env"')
    if entry.cwd:
        cwd = str(variables.workspace / variables.expand_path(entry.cwd, f"{place}.cwd"))
    server = StdioServer(
        variables.expand_path(entry.command, f"{place}.command").strip(),
        tuple(variables.expand_path(arg, f"{place}.args") for arg in entry.args or ()),
        tuple(_environment(entry, place, variables).items()),
        cwd,
    )
    if "\0" in "".join([server.command, *server.args, *chain(*server.env), cwd or ""]):
        raise ValueError(f"{place}: a program cannot be given a NUL character. Remove it")
    return server


def _environment(entry: _Entry, place: str, variables: Variables) -> dict[str, str]:
    from mcp.client.stdio import DEFAULT_INHERITED_ENV_VARS  # The SDK is slow to load.

    env = {}
    if entry.envFile:
        at = f"{place}.envFile"
        env = read_env_file(variables.workspace / variables.expand_path(entry.envFile, at), at)
    for name, value in (entry.env or {}).items():
        at = f"{place}.env.{name}"
        if value is not None:
            env[name] = variables.expand(value, at) if isinstance(value, str) else json.dumps(value)
        elif name in DEFAULT_INHERITED_ENV_VARS:
            raise ValueError(f'{at}: every program gets this variable. Write "" to empty it')
        else:
            env.pop(name, None)
    return env
