"""Loads MCP servers from the JSON file of an editor such as VS Code, Cursor or Claude Code."""

import json
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from orchestrator.domain.json import Json
from orchestrator.infra.clients.mcp.config import McpServer, StdioServer
from orchestrator.infra.clients.mcp.config_entries import is_comment, server_of
from orchestrator.infra.clients.mcp.config_variables import Variables, read_text

_EXAMPLE = '{"mcpServers": {"NAME": {"command": "PROGRAM", "args": []}}}'
_SECTIONS = ("mcpServers", "servers")
_EDITOR_FOLDERS = (".vscode", ".cursor", ".gemini", ".roo")
_NAME = re.compile(r"[^\x00-\x1f\x7f\ud800-\udfff]{1,128}")

# Blanking these keeps JSON's strict strings. A JSON5 parser reads "C:\data" as "C:data".
_STRING = r'(?P<kept>"(?:[^"\\]|\\.)*+"?'
_COMMENT = re.compile(_STRING + r"|/\*(?:(?!\*/).)*+\Z)|//[^\r\n]*|/\*.*?\*/|\xa0", re.DOTALL)
_TRAILING_COMMA = re.compile(_STRING + r")|,(?=\s*+[\]}])", re.DOTALL)


@dataclass(frozen=True)
class McpConfig:
    servers: dict[str, McpServer] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    """Why an entry cannot work, by its name."""
    names: tuple[str, ...] = ()
    """The name of every entry, including those that are switched off or cannot work."""


class _Object(dict[str, Any]):
    def __init__(self, pairs: list[tuple[str, Any]]):
        super().__init__(pairs)
        counts = Counter(key for key, _ in pairs)
        self.repeated = [key for key, count in counts.items() if count > 1 and not is_comment(key)]


def load_mcp_config(path: Path) -> McpConfig:
    """Raises ValueError, with the location and the remedy, only if no entry can be read."""
    try:
        return _config(_parse(read_text(path)), path.parent.resolve() / path.name)
    except OSError as error:
        problem = f"cannot be read ({error.strerror}). Check ORCHESTRATOR_MCP_CONFIG"
    except json.JSONDecodeError as error:
        problem = (
            f"line {error.lineno}, column {error.colno}: {error.msg}. "
            "Write JSON, with straight double quotes and each backslash doubled"
        )
    except RecursionError:
        problem = f"nests too deeply. Write {_EXAMPLE}"
    except ValueError as error:
        problem = str(error)
    raise ValueError(f"{path}: {problem}.")


def _parse(text: str) -> Json:
    if not text.strip():
        raise ValueError(f"is empty. Write {_EXAMPLE}")
    if text.lstrip().startswith("```"):
        raise ValueError("is inside a Markdown code fence. Remove the lines that start with ```")
    for extra in (_COMMENT, _TRAILING_COMMA):
        text = extra.sub(lambda found: found["kept"] or re.sub(".", " ", found[0]), text)
    # A number such as 3.10 reaches the program as it is written.
    document: Json = json.loads(text, object_pairs_hook=_Object, parse_float=str)
    return document


def _config(document: Json, path: Path) -> McpConfig:
    match document:
        case {"mcp": {"servers": _} as settings} if "mcpServers" not in document:
            document = settings  # VS Code's settings.json
    if not isinstance(document, _Object) or not any(key in document for key in _SECTIONS):
        raise ValueError(f'has no "mcpServers" or "servers" object. Write {_EXAMPLE}')
    in_editor_folder = path.parent.name in _EDITOR_FOLDERS
    workspace = path.parent.parent if in_editor_folder else path.parent
    cwd = str(workspace) if in_editor_folder or path.name == ".mcp.json" else None
    variables = Variables(workspace, dict(_input_defaults(document.get("inputs"))))

    entries, repeated = _entries(document)
    servers, problems = {}, {}
    for name, (place, fields) in entries.items():
        try:
            if not _NAME.fullmatch(name):
                raise ValueError(f"{place!a}: give it a name of 1 to 128 printable characters")
            if twice := name if name in repeated else next(_repeated_keys(fields), None):
                raise ValueError(f'{place}: "{twice}" is given twice. Remove or rename one')
            if server := server_of(fields, place, variables, cwd):
                # It stays declared, since the program may be installed later or on other hosts.
                servers[name] = server
                _require_program(server, place)
        except ValueError as error:
            problems[name] = f"{error}."
    return McpConfig(servers, problems, tuple(entries))


def _entries(document: _Object) -> tuple[dict[str, tuple[str, Json]], set[str]]:
    """Returns each entry's place and fields by its name, and the names with two meanings."""
    entries: dict[str, tuple[str, Json]] = {}
    repeated = set()
    for key in filter(document.__contains__, _SECTIONS):
        if key in document.repeated:
            raise ValueError(f'"{key}" is given twice. Merge the two')
        if not isinstance(section := document[key], _Object):
            raise ValueError(f'"{key}" must be an object. Write {_EXAMPLE}')
        repeated.update(section.repeated)
        for name, fields in section.items():
            if is_comment(name) and not isinstance(fields, dict):
                continue
            if entries.setdefault(name, (f"{key}.{name}", fields))[1] != fields:
                repeated.add(name)
    return entries, repeated


def _repeated_keys(value: Json) -> Iterator[str]:
    if isinstance(value, _Object):
        yield from value.repeated
        for inner in value.values():
            yield from _repeated_keys(inner)


def _input_defaults(inputs: Json) -> Iterator[tuple[str, str]]:
    for each in inputs if isinstance(inputs, list) else ():
        match each:
            case {"id": str(key), "default": str(default)}:
                yield key, default


def _require_program(server: McpServer, place: str) -> None:
    if not isinstance(server, StdioServer):
        return
    if server.cwd and not os.path.isdir(server.cwd):  # noqa: PTH112 - Path.is_dir can raise
        raise ValueError(f"{place}.cwd: there is no such folder. Create it, or correct the path")
    command = server.command
    program = Path(server.cwd or "", command).absolute() if os.sep in command else command
    if not shutil.which(program, path=dict(server.env).get("PATH")):
        raise ValueError(
            f'{place}.command: there is no such program. Install it, and put arguments in "args"'
        )
