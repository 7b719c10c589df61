"""Runs one turn of a graph: starts or resumes it, and reports where it stopped."""

from collections import Counter
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.pregel import Pregel
from langgraph.types import Command, Interrupt
from pydantic import ValidationError
from pydantic_core import to_json

from agentic_sdk.adapters._common import PAUSE, Pause, ReplyStream, is_confirmed
from agentic_sdk.adapters.langgraph import messages, state
from agentic_sdk.adapters.langgraph.codec import Codec
from agentic_sdk.adapters.langgraph.questions import Expects, question_of, resume_value
from agentic_sdk.adapters.langgraph.saver import TurnSaver
from agentic_sdk.adapters.langgraph.tools import CALL, TurnCalls, task_of
from agentic_sdk.adapters.langgraph.usage import Meter
from agentic_sdk.replies import as_messages, done
from agentic_sdk.surfaces.questions import confirmation_surface
from agentic_sdk.turns import (
    TOKEN_USAGE,
    AgentTurnRequest,
    AgentTurnResponse,
    TokenUsage,
    ToolResult,
    TurnUsage,
)
from agentic_sdk.wire import JsonObject, Model

_BREAKPOINT = "breakpoint"


class SavedGraph(Model):
    """The graph's data in a `Pause`."""

    checkpoints: JsonObject = {}
    shown: list[str] = []
    """The id (or the text, if it has no id) of each message that an earlier turn returned."""
    expects: dict[str, Expects] = {}
    call_keys: list[str] = []
    results: dict[str, ToolResult] = {}


class GraphTurn:
    def __init__(
        self,
        graph: Pregel[Any],
        request: AgentTurnRequest,
        pause: Pause | None,
        saved: SavedGraph,
        calls: TurnCalls,
        output_key: str | None,
        invalid_answer: ValidationError | None,
    ):
        """If an answer failed validation (`invalid_answer`), the graph gets none and asks again."""
        self._request, self._pause, self._saved, self._calls = request, pause, saved, calls
        self._output_key, self._invalid_answer = output_key, invalid_answer
        self._start = pause.start if pause else len(request.messages)
        self._as_objects = messages.takes_objects(graph.channels.get("messages"))
        self._history = messages.History(request, self._start, as_objects=self._as_objects)
        self._codec = Codec(graph, self._history)
        self._saver = TurnSaver(self._codec.decode(saved.checkpoints))
        self._saver.reset(TOKEN_USAGE, {})  # An earlier turn already reported this usage.
        self._graph = graph.copy({"checkpointer": self._saver})
        self._reply = ReplyStream(request)

    async def take(self, config: RunnableConfig, stream: bool | None) -> AgentTurnResponse:
        answer = self._pause and self._pause.answers.get(_BREAKPOINT)
        if answer and not is_confirmed(answer):
            return done("Stopped, as a person did not let the graph go on.")
        if stream is None:
            stream = self._as_objects and not self._output_key

        meter, thread = Meter(), {"thread_id": self._request.session_id or "session"}
        config = merge_configs(config, {"configurable": thread, "callbacks": [meter]})
        interrupts = await self._run(config, stream)
        snapshot = await self._graph.aget_state(config)
        values = snapshot.values if isinstance(snapshot.values, dict) else {}
        own_count = values.get(TOKEN_USAGE)
        usage = TokenUsage.model_validate(own_count) if own_count else meter.total()
        added = self._history.added_in(list(values.get("messages") or ()))
        said = self._new_texts(added)
        if not interrupts and not snapshot.next:
            return self._ended(values, added, said, usage)
        pause = self._paused(interrupts, snapshot.next)
        return pause.response(
            *self._reply.with_rest(*([] if self._output_key else said)), usage=usage
        )

    async def _run(self, config: RunnableConfig, stream: bool) -> list[Interrupt]:
        interrupts: dict[str, Interrupt] = {}
        events: Any = self._graph.astream(
            self._input(),
            config,
            stream_mode=["updates", "messages"] if stream else ["updates"],
            subgraphs=True,
            durability="exit",
        )
        async for namespace, mode, event in events:
            if mode == "messages":
                self._show(event[0])
            elif not namespace:
                interrupts |= {each.id: each for each in event.get("__interrupt__", ())}
        return list(interrupts.values())

    def _input(self) -> Any:
        if not self._pause:
            given = state.input_for(self._graph, self._request, self._history.messages())
            if self._request.turn_number == 0:
                given.pop(self._output_key or "", None)
            return given
        answers = {
            id: resume_value(self._pause.answers[id], expects)
            for id, expects in self._saved.expects.items()
        }
        return Command(resume=answers) if answers and not self._invalid_answer else None

    def _show(self, message: Any) -> None:
        if not isinstance(message, AIMessage) or self._history.holds(message):
            return
        whole = not isinstance(message, AIMessageChunk)
        if message.id in self._saved.shown or (
            whole and message.text in self._reply.pieces.values()
        ):
            return
        self._reply.stream(message.id, message.text)

    def _new_texts(self, added: list[Any]) -> list[str]:
        self._saved.shown += map(str, self._reply.pieces)
        shown, texts = Counter(self._saved.shown), []
        for reply in messages.replies_in(added):
            mark = reply.id or str(reply.text)
            if shown[mark]:
                shown[mark] -= 1
            elif reply.text:
                texts.append(str(reply.text))
                self._saved.shown.append(mark)
        return texts

    def _ended(
        self, values: JsonObject, added: list[Any], said: list[str], usage: TurnUsage | None
    ) -> AgentTurnResponse:
        declared = [messages.call_of(call) for call in values.get("tool_calls") or ()]
        calls = declared or messages.unanswered_calls(added)
        action = values.get("next_action") or "done"
        patch = state.patch_of(self._graph, values)
        if action != "done" or calls:
            # Patches merge, so clear the pause for the next turn to start afresh.
            patch[PAUSE] = None
        elif self._output_key:
            output = values.get(self._output_key)
            patch.pop(self._output_key, None)
            if output not in (None, ""):
                said = [output if isinstance(output, str) else to_json(output).decode()]
        return AgentTurnResponse(
            messages=as_messages(*self._reply.with_rest(*said[-1 if self._output_key else 0 :])),
            tool_calls=calls,
            next_action=action,
            state_patch=patch,
            token_usage=usage,
        )

    def _paused(self, interrupts: list[Interrupt], next_nodes: tuple[str, ...]) -> Pause:
        self._calls.check_repeated()
        asked = {
            each.id: question_of(each, self._invalid_answer)
            for each in interrupts
            if each.id != CALL
        }
        questions = [(id, asking) for id, (asking, _) in asked.items()]
        if not interrupts:
            asking = confirmation_surface(f"Go on with {', '.join(next_nodes)}?").state_patch
            questions = [(_BREAKPOINT, asking)]
        saved = SavedGraph(
            checkpoints=self._codec.encode(self._saver.saved()),
            shown=self._saved.shown,
            expects={id: expects for id, (_, expects) in asked.items()},
            call_keys=list(self._calls.wanted),
            results={
                key: result
                for key, result in self._calls.results.items()
                if self._saver.is_unfinished(task_of(key))
            },
        )
        return Pause(
            start=self._start,
            saved=saved.model_dump(mode="json"),
            questions=questions,
            calls=list(self._calls.wanted.values()),
        )
