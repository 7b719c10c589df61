"""Compares what a program declares about a function with what is registered."""

from collections.abc import Iterator

from orchestrator.domain.json import Json, JsonObject, compact, is_same
from orchestrator.domain.messages import shortened


def differences(one: JsonObject, other: JsonObject) -> list[str]:
    names = (name for name in one | other if name != "id")
    return [name for name in names if not is_same(one.get(name), other.get(name))]


def merge(
    earlier: JsonObject, declared: JsonObject, current: JsonObject, *, overrides: bool
) -> tuple[JsonObject, list[str]]:
    """Returns the fields to save, and the names of those whose declared value is not applied.

    A field is saved if the code has changed it since `earlier`, and no person has. With
    `overrides`, it is enough that the code has.
    """
    in_code, by_hand = differences(earlier, declared), differences(earlier, current)
    taken, kept = {}, []
    for name in differences(current, declared):
        if name in in_code and (overrides or name not in by_hand):
            taken[name] = declared.get(name)
        elif name in in_code or name == "inputSchema":
            kept.append(name)
    return taken, kept


def describe(current: JsonObject, taken: JsonObject) -> list[str]:
    lines = []
    for name, value in taken.items():
        arguments = _arguments(current[name], value) if name == "inputSchema" else ()
        lines += list(arguments) or [f"{name}: {_shown(current.get(name))} -> {_shown(value)}"]
    return lines


def _arguments(before: JsonObject, after: JsonObject) -> Iterator[str]:
    old, new = before.get("properties", {}), after.get("properties", {})
    was_required, is_required = set(before.get("required", ())), set(after.get("required", ()))
    for name in old | new:
        need = "required" if name in is_required else "optional"
        if name not in new:
            yield f"argument {name} is removed"
        elif name not in old:
            yield f"argument {name} is new, and {need}"
        else:
            if not is_same(old[name], new[name]):
                yield f"argument {name}: {_shown(old[name])} -> {_shown(new[name])}"
            if (name in was_required) != (name in is_required):
                yield f"argument {name} becomes {need}"


def _shown(value: Json) -> str:
    return shortened("none" if value is None else compact(value), 120)
