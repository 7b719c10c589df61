"""Encodes a graph's values as JSON, and decodes them.

LangGraph's own serialiser imports any class that its data names, and the caller who starts a run
chooses that data. This codec builds only messages and the classes that the graph's state declares.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import is_dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from functools import cache, cached_property
from typing import Any, get_args, get_type_hints
from uuid import UUID

from langchain_core.documents import Document
from langchain_core.messages import BaseMessage, message_to_dict, messages_from_dict
from langgraph.pregel import Pregel
from langgraph.types import Interrupt, Overwrite, Send
from pydantic import BaseModel, TypeAdapter

from agentic_sdk.adapters.langgraph.messages import History
from agentic_sdk.errors import AgentError

_KIND = "$kind"
_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}
_COMMON = (date, datetime, timedelta, Decimal, UUID, Document, Overwrite)
_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


class Codec:
    def __init__(self, graph: Pregel[Any], history: History | None = None):
        """A message that is in `history` is stored as its index there."""
        self._graph = graph
        self._history = history

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (str, int, float, bool):
            return value
        if self._history and (place := self._history.place_of(value)) is not None:
            return _tagged("history", place)
        if isinstance(value, list):
            return [self.encode(item) for item in value]
        if isinstance(value, dict):
            if _KIND not in value and all(type(key) is str for key in value):
                return {key: self.encode(item) for key, item in value.items()}
            return _tagged("dict", self.encode([list(pair) for pair in value.items()]))
        if kind in _COLLECTIONS.values():
            return _tagged(kind.__name__, self.encode(list(value)))
        if isinstance(value, BaseMessage):
            return _tagged("message", self.encode(message_to_dict(value)))
        if isinstance(value, Send):
            return _tagged("send", self.encode([value.node, value.arg]))
        if isinstance(value, Interrupt):
            return _tagged("interrupt", value.id)
        if self._classes.get(kind.__qualname__) is kind:
            data = _adapter(kind).dump_python(value, mode="json", by_alias=True)
            return _tagged(kind.__qualname__, data)
        raise AgentError(
            f"The graph's state holds a {kind.__name__}, which cannot be kept between turns. Use "
            "JSON, messages, or a model, dataclass or enum that the state's annotations name."
        )

    def decode(self, data: Any) -> Any:
        if isinstance(data, list):
            return [self.decode(item) for item in data]
        if not isinstance(data, dict):
            return data
        if _KIND not in data:
            return {key: self.decode(item) for key, item in data.items()}
        value: Any = data.get("value")
        match kind := str(data[_KIND]):
            case "history" if self._history:
                return self._history.at(value)
            case "dict":
                return dict(self.decode(value))
            case "message":
                return messages_from_dict([self.decode(value)])[0]
            case "send":
                return Send(*self.decode(value))
            case "interrupt":
                return Interrupt(None, value)
        if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](self.decode(value))
        if kind in self._classes:
            return _adapter(self._classes[kind]).validate_python(value)
        raise AgentError(f"The run's state holds a {kind!r}, which the graph does not declare.")

    @cached_property
    def _classes(self) -> dict[str, type]:
        graphs = [self._graph, *(graph for _, graph in self._graph.get_subgraphs(recurse=True))]
        schemas = [s for g in graphs for s in getattr(getattr(g, "builder", None), "schemas", ())]
        return {
            kind.__qualname__: kind
            for kind in _named_by([*_COMMON, *schemas], set())
            if kind in _COMMON or is_dataclass(kind) or issubclass(kind, BaseModel | Enum)
        }


def _tagged(kind: str, value: Any) -> dict[str, Any]:
    return {_KIND: kind, "value": value}


def _named_by(annotations: Iterable[Any], found: set[type]) -> set[type]:
    for annotation in annotations:
        _named_by(get_args(annotation), found)
        if isinstance(annotation, type) and annotation not in found:
            found.add(annotation)
            with suppress(NameError, TypeError):  # Only a type checker can resolve some names.
                _named_by(get_type_hints(annotation).values(), found)
    return found
