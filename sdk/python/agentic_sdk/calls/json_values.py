"""The JSON that stands for a function's arguments and its result."""

import dataclasses
import json
import math
from base64 import b64encode
from collections import deque
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, RootModel
from pydantic_core import to_json


def canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)


def argument_json(value: Any, dumped: Any) -> Any:
    """Corrects `dumped`, which is Pydantic's JSON for `value`.

    A decimal becomes a number if that loses nothing, so that rules can compare it. A set is
    sorted, because its order differs between processes and would change the idempotency key.
    """
    match value, dumped:
        case float(), _ if not math.isfinite(value):
            raise ValueError(f"JSON has no number {value}")
        case Iterator(), _:
            raise ValueError("an iterator can be read only once")
        case Decimal(), str() if dumped == str(value):
            number = float(value)
            if Decimal(repr(number)) != value or abs(number) >= 2**53:
                return dumped
            return int(number) if number.is_integer() else number
        case set() | frozenset(), list():
            return sorted(dumped, key=canonical)
        case dict(), dict() if len(value) == len(dumped):
            return dict(
                zip(dumped, map(argument_json, value.values(), dumped.values()), strict=True)
            )
        case list() | tuple(), list() if len(value) == len(dumped):
            return list(map(argument_json, value, dumped))
    return dumped


def unseen_fields(value: Any, dumped: Any) -> Iterator[str]:
    """Names what `value` holds that `dumped`, Pydantic's Python dump of it, leaves out."""
    if isinstance(value, BaseModel):
        yield from _changed_private(value)
    if isinstance(value, RootModel):
        yield from unseen_fields(value.root, dumped)
    elif isinstance(value, BaseModel) or dataclasses.is_dataclass(value):
        if not isinstance(dumped, dict):
            return  # Its own serializer writes it as one value.
        described = getattr(value, "__pydantic_fields__", {})
        fields = () if isinstance(value, BaseModel) else dataclasses.fields(value)
        extra = getattr(value, "model_extra", None) or {}
        for name in dict.fromkeys([*described, *(field.name for field in fields), *extra]):
            info = described.get(name)
            key = (info and info.serialization_alias) or name
            item = extra[name] if name in extra else getattr(value, name, None)
            if key in dumped:
                yield from unseen_fields(item, dumped[key])
            elif not (info and info.exclude and item == info.default):
                yield name
    elif isinstance(value, Mapping) and isinstance(dumped, Mapping):
        for key in value.keys() & dumped.keys():
            yield from unseen_fields(value[key], dumped[key])
    elif isinstance(value, list | tuple | deque) and isinstance(dumped, list | tuple | deque):
        for item, written in zip(value, dumped, strict=False):
            yield from unseen_fields(item, written)


def _changed_private(model: BaseModel) -> Iterator[str]:
    """A private attribute that follows from the fields tells the function nothing more."""
    if private := model.__pydantic_private__:
        try:
            fresh = model.model_validate(model.model_dump(by_alias=True, round_trip=True))
        except ValueError:
            fresh = model.model_construct(**dict(model))
        expected = fresh.__pydantic_private__ or {}
        yield from (name for name, item in private.items() if item != expected.get(name))


def result_json(value: Any) -> Any:
    """Never fails, because the function has run. What JSON cannot hold is given as text."""
    try:
        return _converted(value)
    except RecursionError:
        return _text(value)


def _converted(value: Any) -> Any:
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, Iterator):
        return _text(value)  # Pydantic would use it up.
    if isinstance(value, Mapping):
        return {_name(key): _converted(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_converted(item) for item in value]
    try:
        if dataclasses.is_dataclass(value) and not hasattr(value, "__pydantic_serializer__"):
            fields = dataclasses.fields(value)
            return {field.name: _converted(getattr(value, field.name)) for field in fields}
        return json.loads(to_json(value, inf_nan_mode="strings", fallback=_text))
    except Exception:
        return {"base64": b64encode(value).decode()} if isinstance(value, bytes) else _text(value)


def _name(key: Any) -> str:
    return name if isinstance(name := _converted(key), str) else canonical(name)


def _text(value: Any) -> str:
    try:
        return str(value)
    except Exception:
        return f"<{type(value).__name__}>"
