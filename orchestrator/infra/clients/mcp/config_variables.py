"""Expands the `${…}` variables of an MCP file, and reads the `.env` files that it names."""

import io
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from dotenv.parser import parse_stream

MAX_BYTES = 16 * 2**20

_VARIABLE = re.compile(r"\$\{(?P<name>[^{}]*?)(?::-(?P<default>[^}]*))?\}")
# Every shell sets these, so they say nothing about an input such as `path` or `user`.
_SHELL_VARIABLES = {"HOME", "HOSTNAME", "LANG", "LOGNAME", "PATH", "PWD", "SHELL", "TERM", "USER"}


def read_text(path: Path) -> str:
    """Reads UTF-8 or UTF-16. Raises OSError, or ValueError with the remedy."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(
            f"is larger than {MAX_BYTES // 2**20} MiB. Keep only the servers' settings"
        )
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise ValueError("is not UTF-8. Save it as UTF-8") from None


def _is_ours(name: str) -> bool:
    return name.upper().startswith("ORCHESTRATOR_")


def read_env_file(path: Path, place: str) -> dict[str, str]:
    """Leaves out the orchestrator's own settings, which a project's `.env` often holds too."""
    try:
        lines = list(parse_stream(io.StringIO(read_text(path), newline=None)))
    except OSError as error:
        raise ValueError(f"{place}: {path} cannot be read ({error.strerror}). Create it") from None
    except ValueError as error:
        raise ValueError(f"{place}: {path} {error}") from None
    for line in lines:
        if line.error or (line.key and line.value is None):
            text = line.original.string
            number = line.original.line + text.removesuffix(text.lstrip()).count("\n")
            raise ValueError(f"{place}: {path}, line {number}: write it as NAME=value")
    return {line.key: line.value or "" for line in lines if line.key and not _is_ours(line.key)}


@dataclass(frozen=True)
class Variables:
    workspace: Path
    input_defaults: Mapping[str, str]

    def expand(self, text: str, place: str) -> str:
        return _VARIABLE.sub(
            lambda found: self._value(found["name"], found["default"], place), text
        )

    def expand_path(self, text: str, place: str) -> str:
        """Also expands a leading `~`, as editors do for programs and their arguments."""
        text = self.expand(text, place)
        return _home() + text[1:] if text.partition("/")[0] == "~" else text

    def _value(self, name: str, default: str | None, place: str) -> str:
        if default and "${" in default:
            raise ValueError(f"{place}: a default cannot hold a variable. Write its value")
        match name.split(":", 1):
            case ["workspaceFolder" | "workspaceRoot" | "cwd"]:
                return str(self.workspace)
            case ["CLAUDE_PROJECT_DIR"]:
                return os.environ.get(name) or str(self.workspace)
            case ["workspaceFolderBasename"]:
                return self.workspace.name
            case ["userHome"]:
                return _home()
            case ["pathSeparator" | "/"]:
                return os.sep
            case ["input", key]:
                variable = _variable_of_input(key)
                return _from_environment(variable, self.input_defaults.get(key, default), place)
            case ["env", variable] | [variable]:
                return _from_environment(variable, default, place)
        raise ValueError(
            f"{place}: only an editor knows ${{{name}}}. Write the value, or use ${{env:NAME}}"
        )


def _home() -> str:
    return os.path.expanduser("~")  # noqa: PTH111 - Path.home() raises for a user with no home


def _variable_of_input(key: str) -> str:
    name = re.sub(r"\W", "_", key).upper()
    if name in _SHELL_VARIABLES:
        return f"INPUT_{name}"
    return key if key in os.environ else name


def _from_environment(name: str, default: str | None, place: str) -> str:
    if _is_ours(name):
        raise ValueError(
            f"{place}: {name} is the orchestrator's own, and is not given to servers. "
            "Use a variable of another name"
        )
    if default is not None:
        return os.environ.get(name) or default
    if name not in os.environ:
        raise ValueError(f"{place}: the variable {name} is not set. Set it, or write the value")
    return os.environ[name]
