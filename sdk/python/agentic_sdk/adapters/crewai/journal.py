"""What a crew has done in this run.

A crew cannot be saved in the middle of a task. So each turn starts it afresh, and whatever it asks
of a model or a tool for the second time is answered from here.
"""

import hashlib
import json
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any

from agentic_sdk.adapters._transcript import outputs_of
from agentic_sdk.turns import AgentTurnRequest, ToolCall
from agentic_sdk.wire import JsonObject

STATE_KEY = "_crewai"


class Paused(BaseException):
    """Unwinds the crew. CrewAI would show an Exception to the model, and carry on."""


class Journal:
    def __init__(self, request: AgentTurnRequest):
        stored = request.context.get(STATE_KEY, {}) if request.turn_number else {}
        self._outputs = outputs_of(stored.get("calls", {}).values(), request)
        self._steps: JsonObject = stored["steps"] if self._outputs else {}
        self._call_ids: dict[str, str] = stored["calls"] if self._outputs else {}
        self._seen = Counter[str]()
        self._lock = threading.Lock()  # CrewAI runs the calls of one answer in threads
        self.declared: list[ToolCall] = []
        self.abandoned = False

    def once(self, what: object, do: Callable[[], JsonObject]) -> JsonObject:
        """What `do` returned at this point of an earlier turn, or else what it returns now."""
        key = self._key(what)
        if key not in self._steps:
            if self.abandoned:
                raise Paused
            self._steps[key] = do()
        step: JsonObject = self._steps[key]
        return step

    def call(self, name: str, arguments: JsonObject) -> str:
        """The output of a platform tool. The first time, it declares the call and pauses."""
        key = self._key(["platform", name, arguments])
        if key in self._call_ids:
            return self._outputs[self._call_ids[key]]
        call = ToolCall(name=name, arguments=arguments)
        self._call_ids[key] = call.id
        self.declared.append(call)
        raise Paused

    def state(self) -> JsonObject:
        return {STATE_KEY: {"steps": self._steps, "calls": self._call_ids}}

    def _key(self, what: Any) -> str:
        text = json.dumps(what, sort_keys=True, default=str)
        digest = hashlib.sha256(text.encode()).hexdigest()[:24]
        with self._lock:
            self._seen[digest] += 1
            return f"{digest}-{self._seen[digest]}"
