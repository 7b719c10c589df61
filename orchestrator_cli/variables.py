"""Puts variables' values into what `apply` sends, and keeps them out of what it prints."""

import re
import secrets
from collections.abc import Mapping, Sequence
from typing import Any

from agentic_sdk import Applied
from orchestrator.domain.json import Place
from orchestrator.domain.masking import MASK
from orchestrator_cli.configuration_file import Files

# A shorter value, such as `eu`, would be found inside ordinary words.
_SHORTEST_IN_MESSAGES = 6


class Variables:
    def __init__(self, files: Files, environment: Mapping[str, str]):
        self._files, self._environment = files, environment
        self._prefix = secrets.token_hex(12)
        self._markers: dict[str, str] = {}
        items = (item for items in files.resources.values() for item in items)
        used = {name for item in items for _, name in item.variables() if name in environment}
        self._names = {environment[name].strip(): name for name in sorted(used)}
        long = [value for value in self._names if len(value) >= _SHORTEST_IN_MESSAGES]
        values = map(re.escape, sorted(long, key=len, reverse=True))
        self._anywhere = re.compile("|".join([f"{self._prefix}[0-9a-f]{{8}}", *values]))

    @property
    def withheld(self) -> str | None:
        """What starts the markers that were sent for variables which are not set."""
        return self._prefix if self._markers else None

    def expand(self, dry_run: bool) -> dict[str, list[Any]]:
        if_unset = self._marker if dry_run else None
        return {
            name: [item.expanded(self._environment, if_unset, self._marker) for item in items]
            for name, items in self._files.resources.items()
        }

    def _marker(self, name: str) -> str:
        marker = self._markers.setdefault(name, f"{self._prefix}{len(self._markers):08x}")
        self._names[marker] = name
        return marker

    def hidden_in(self, text: str) -> str:
        return self._anywhere.sub(lambda found: f"${{{self._names.get(found[0], '?')}}}", text)

    def explained(self, problem: str, place: Sequence[str | int]) -> str:
        """Adds the variables that are not set where the problem is, which may have caused it."""
        problem = self.hidden_in(problem)
        match place:
            case [str(resource), int(index), *inner] if resource in self._files.resources:
                used = self._files.resources[resource][index].variables()
                near = {name for at, name in used if at[:1] == tuple(inner[:1])}
                unset = [n for n in self._markers if n in near or f"${{{n}}}" in problem]
                problem += "".join(f" The variable {name} is not set." for name in unset)
        return problem

    def hide(self, applied: Applied) -> None:
        applied["warnings"] = [self.hidden_in(warning) for warning in applied["warnings"]]
        for change in applied.get("diff") or []:
            if (index := change.get("index")) is None:
                continue
            item = self._files.resources[change["resource"]][index]
            used = [(_plain(place), name) for place, name in item.variables()]
            for field in change["fields"] if used else []:
                path = _plain(field["path"])
                # The old value in a variable's place is likely to be the variable's last one.
                if "before" in field:
                    field["before"] = self._hidden(field["before"], path, used, is_old=True)
                if "after" in field:
                    field["after"] = self._hidden(field["after"], path, used, is_old=False)

    def _hidden(self, value: Any, path: Place, used: list[tuple[Place, str]], is_old: bool) -> Any:
        """Finds a value by its place, since the server may have rewritten it, and by its text."""
        within = [(at, name) for at, name in used if at[: len(path)] == path[: len(at)]]
        if isinstance(value, dict) and all(len(at) > len(path) for at, _ in within):
            return {
                key: self._hidden(each, (*path, *_plain([key])), within, is_old)
                for key, each in value.items()
            }
        if within:  # A list is hidden whole, since its order may have changed.
            names = dict.fromkeys(f"${{{name}}}" for _, name in within)
            return MASK if is_old else f"(with {', '.join(names)})"
        if isinstance(value, list):
            return [self._hidden(each, path, [], is_old) for each in value]
        return self.hidden_in(value) if isinstance(value, str) else value


def _plain(place: Sequence[str | int]) -> Place:
    """A field's name may be written in snake case too."""
    return tuple(str(step).replace("_", "").lower() for step in place)
