"""Describes MCP servers, and loads them from the usual `mcpServers` JSON file.

Equal server descriptions share connections.
"""

import json
import os
import re
from collections import Counter
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from orchestrator.domain.json import Json, JsonObject


@dataclass(frozen=True)
class HttpServer:
    url: str = field(repr=False)
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    sse: bool = False
    """Whether the server speaks the old HTTP+SSE transport."""


@dataclass(frozen=True)
class StdioServer:
    command: str
    args: tuple[str, ...] = field(default=(), repr=False)
    env: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """Added to PATH, HOME and the few other harmless variables that the program inherits."""
    cwd: str | None = None


McpServer: TypeAlias = HttpServer | StdioServer


_VARIABLE = re.compile(r"\$\{(?:env:)?(?P<name>[^}]*?)(?::-(?P<default>[^}]*))?\}")
_EXAMPLE = '{"mcpServers": {"NAME": {"command": "PROGRAM", "args": []}}}'
# Other clients' keys: labels, and settings that we keep on tools and grants instead.
_IGNORED = {"description", "autoApprove", "alwaysAllow", "trust", "timeout"}
# Other clients' tool filters, each with the value that means "no filter".
_FILTERS = {"tools": ["*"], "disabledTools": [], "excludeTools": [], "includeTools": None}
_HTTP_TYPES = ("", "http", "streamablehttp")


class _Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, extra="allow")

    type: str = Field("", validation_alias=AliasChoices("type", "transport", "transportType"))
    disabled: bool = False
    enabled: bool = True
    command: str = ""
    args: list[str] | None = None
    env: dict[str, str | bool] | None = None
    cwd: str | None = None
    url: str = Field("", validation_alias=AliasChoices("url", "serverUrl", "httpUrl"))
    headers: dict[str, str] | None = None


def load_mcp_config(path: Path) -> dict[str, McpServer]:
    """Loads the servers. Raises ValueError with the file, the location and how to fix it."""
    try:
        document = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
        return _servers(document, path.absolute().parent)
    except OSError as error:
        problem = f"cannot be read ({error.strerror}). Check ORCHESTRATOR_MCP_CONFIG"
    except json.JSONDecodeError as error:
        problem = (
            f"line {error.lineno}, column {error.colno}: {error.msg}. "
            "Write plain JSON, with no comments or trailing commas"
        )
    except UnicodeDecodeError:
        problem = "is not UTF-8. Save it as UTF-8"
    except RecursionError:
        problem = f"nests too deeply. Write {_EXAMPLE}"
    except ValueError as error:
        problem = str(error)
    raise ValueError(f"{path}: {problem}.")


def _without_repeats(pairs: list[tuple[str, Any]]) -> JsonObject:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f'"{key}" is given twice in one object. Remove or rename one')
    return dict(pairs)


def _servers(document: Json, folder: Path) -> dict[str, McpServer]:
    match document:
        case {"mcpServers": _, "servers": _}:
            raise ValueError('has both "mcpServers" and "servers". Keep one')
        case {"mcpServers": dict(entries)} | {"servers": dict(entries)}:
            pass
        case _:
            raise ValueError(f'has no "mcpServers" object. Write {_EXAMPLE}')
    servers = {}
    for name, fields in entries.items():
        place = f"mcpServers.{name}"
        entry = _entry(fields, place)
        if entry.enabled and not entry.disabled:
            _refuse_unknown_keys(entry, place)
            servers[name] = _http(entry, place) if entry.url else _stdio(entry, place, folder)
    return servers


def _entry(fields: Json, place: str) -> _Entry:
    if not isinstance(fields, dict):
        raise ValueError(f'{place}: write an object with "command" or "url"')
    try:
        return _Entry.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        within = ".".join(map(str, first["loc"][:2]))
        raise ValueError(f"{place}.{within}: {first['msg']}") from None


def _refuse_unknown_keys(entry: _Entry, place: str) -> None:
    for key, value in (entry.model_extra or {}).items():
        if key in _FILTERS:
            if value not in (None, _FILTERS[key]):
                raise ValueError(
                    f"{place}.{key}: filtering tools here is not supported. "
                    "Remove it, and grant agents only the tools that they may call"
                )
        elif key not in _IGNORED:
            near = get_close_matches(key, _Entry.model_fields, n=1)
            remedy = f'Did you mean "{near[0]}"? Rename or remove it' if near else "Remove it"
            raise ValueError(f"{place}.{key}: this key would have no effect. {remedy}")


def _http(entry: _Entry, place: str) -> HttpServer:
    if entry.command:
        raise ValueError(f'{place}: has both "command" and "url". Keep one')
    if re.sub("[-_]", "", entry.type.lower()) not in _HTTP_TYPES:
        raise ValueError(
            f'{place}.type: the "{entry.type}" transport is not supported with "url". '
            'Give the server\'s Streamable HTTP address, with the type "http"'
        )
    for key in ("args", "env", "cwd"):
        if getattr(entry, key):
            raise ValueError(f'{place}.{key}: only a server with "command" takes it. Remove it')
    url = _expand(entry.url, f"{place}.url").strip()
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError(f"{place}.url: start it with http:// or https://")
    return HttpServer(url, _expand_all(entry.headers or {}, f"{place}.headers"))


def _stdio(entry: _Entry, place: str, folder: Path) -> StdioServer:
    if not entry.command:
        raise ValueError(f'{place}: add "command" to start a program, or "url" to reach a server')
    if entry.type.lower() not in ("", "stdio", "local"):
        raise ValueError(f'{place}.type: a server with "command" has the type "stdio". Correct it')
    if entry.headers:
        raise ValueError(f'{place}.headers: only a server with "url" takes it. Use "env"')
    env = {k: v if isinstance(v, str) else json.dumps(v) for k, v in (entry.env or {}).items()}
    cwd = entry.cwd and str(folder / Path(_expand(entry.cwd, f"{place}.cwd")).expanduser())
    return StdioServer(
        _expand(entry.command, f"{place}.command").strip(),
        tuple(_expand(arg, f"{place}.args") for arg in entry.args or ()),
        _expand_all(env, f"{place}.env"),
        cwd or None,
    )


def _expand_all(values: dict[str, str], place: str) -> tuple[tuple[str, str], ...]:
    return tuple((key, _expand(value, f"{place}.{key}")) for key, value in values.items())


def _expand(text: str, place: str) -> str:
    def value(found: re.Match[str]) -> str:
        name, default = found["name"], found["default"]
        if name.upper().startswith("ORCHESTRATOR_"):
            raise ValueError(
                f"{place}: {name} is the orchestrator's own, and is not given to servers. "
                "Use a variable of another name"
            )
        if default is not None:
            return os.environ.get(name) or default
        if name not in os.environ:
            raise ValueError(f"{place}: the variable {name} is not set. Set it, or write the value")
        return os.environ[name]

    return _VARIABLE.sub(value, text)
