"""Asks a server for a call's progress if someone listens, and routes it to that listener."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

from orchestrator.domain.json import JsonObject

Listener: TypeAlias = Callable[[JsonObject], None]
"""Takes the unvalidated parameters of each `notifications/progress`."""

_listener: ContextVar[Listener | None] = ContextVar("progress_listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Gives `listener` the progress of the tool calls that are made in the block."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


class ProgressRoutes:
    """The listeners of one connection's requests. A request's id is its progress token."""

    def __init__(self) -> None:
        self._listeners: dict[str, Listener] = {}

    @contextmanager
    def following(self, request: JsonObject) -> Iterator[None]:
        if request["method"] == "tools/call" and (listener := _listener.get()):
            meta = request["params"].get("_meta", {}) | {"progressToken": request["id"]}
            request["params"] = request["params"] | {"_meta": meta}
            self._listeners[str(request["id"])] = listener
        try:
            yield
        finally:
            self._listeners.pop(str(request["id"]), None)

    def deliver(self, message: JsonObject) -> bool:
        """Returns whether the message is progress that was asked for."""
        match message:
            case {"method": "notifications/progress", "params": {"progressToken": token}}:
                if listener := self._listeners.get(str(token)):
                    listener(message["params"])
                    return True
        return False
