"""Records what a crew has done in this run, so that later turns can replay it.

A crew cannot be saved in the middle of a task. Each turn therefore starts it again, and the journal
answers every model or tool request that was made before.
"""

import hashlib
import json
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any

from agentic_sdk.adapters._common import outputs_of
from agentic_sdk.turns import AgentTurnRequest, ToolCall
from agentic_sdk.wire import JsonObject

STATE_KEY = "_crewai"


class Paused(BaseException):
    """Stops the crew. CrewAI would catch an `Exception`, show it to the model and continue."""


class Journal:
    def __init__(self, request: AgentTurnRequest):
        stored = request.context.get(STATE_KEY, {}) if request.turn_number else {}
        self._outputs = outputs_of(stored.get("calls", {}).values(), request)
        self._steps: JsonObject = stored["steps"] if self._outputs else {}
        self._call_ids: dict[str, str] = stored["calls"] if self._outputs else {}
        self._seen = Counter[str]()
        self._lock = threading.Lock()  # CrewAI runs the calls of one model reply in threads.
        self.declared: list[ToolCall] = []
        self.abandoned = False

    def once(self, what: object, do: Callable[[], JsonObject]) -> JsonObject:
        """Returns the recorded result of this step, or runs `do` and records its result."""
        key = self._key(what)
        if key not in self._steps:
            if self.abandoned:
                raise Paused
            self._steps[key] = do()
        step: JsonObject = self._steps[key]
        return step

    def call(self, name: str, arguments: JsonObject) -> str:
        """Returns the output of one of the orchestrator's tools.

        The first time, it requests the call and pauses instead.
        """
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
