"""Serves any agent or flow through ChatKit. Each thread is a session."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, TypeVar

from pydantic_core import to_json

from agentic_sdk.callback_iterator import iterate_callbacks
from agentic_sdk.client.local_tools import call_function
from agentic_sdk.errors import RunFailedError
from agentic_sdk.flows import Agent, AgentResult, Event, PhaseStarted, Runner, TextDelta
from agentic_sdk.results import Surface

try:
    from chatkit import types
    from chatkit.errors import CustomStreamError
    from chatkit.server import ChatKitServer
    from chatkit.store import Store
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "Serving ChatKit needs an extra: pip install 'agentic-hub-sdk[chatkit]'", name=error.name
    ) from error

__all__ = ["FlowServer", "run_with_chatkit_context"]

Context = TypeVar("Context")
_Send = Callable[[types.ThreadStreamEvent], None]


class FlowServer(ChatKitServer[Context]):
    """Answers each message with the runner, whose flow may be a single `Agent`."""

    def __init__(self, runner: Runner[Any], store: Store[Context]):
        super().__init__(store)
        self.runner = runner

    async def respond(
        self,
        thread: types.ThreadMetadata,
        input_user_message: types.UserMessageItem | None,
        context: Context,
    ) -> AsyncGenerator[types.ThreadStreamEvent]:
        if (message := input_user_message) is None:
            return
        if message.attachments:
            raise CustomStreamError("Attachments are not read here. Send the text itself.")
        text = "".join(part.text for part in message.content)
        if message.quoted_text:
            text = "> " + message.quoted_text.replace("\n", "\n> ") + f"\n\n{text}"
        events = run_with_chatkit_context(self.runner, thread, self.store, context, text)
        async with aclosing(events):
            async for event in events:
                yield event


def run_with_chatkit_context(
    runner: Runner[Any],
    thread: types.ThreadMetadata,
    store: Store[Context],
    context: Context,
    user_message: str,
) -> AsyncGenerator[types.ThreadStreamEvent]:
    """Runs the flow from your own `respond`.

    The thread replaces the runner's session and handler.
    """
    flow = runner.flow

    async def work(send: _Send) -> None:
        display = _Display(
            thread.id, lambda: store.generate_item_id("message", thread, context), send
        )

        async def on_surface(surface: Surface) -> object:
            send(types.ProgressUpdateEvent(text=f"Waiting for an answer: {surface['title']}"))
            return await call_function(runner.on_surface, surface) if runner.on_surface else None

        streamed = (lambda text: flow(text).stream()) if isinstance(flow, Agent) else flow
        in_thread = replace(
            runner, flow=streamed, session=thread.id, handler=display.show, on_surface=on_surface
        )
        try:
            result = await in_thread(user_message)
        except RunFailedError as error:
            cause = error.run["error"]
            raise CustomStreamError(
                cause["message"] if cause else error.detail, allow_retry=True
            ) from error
        if result is not None and not display.has_replied:
            display.reply(result)

    return iterate_callbacks(work)


class _Display:
    """Shows one assistant message per run, with a content part for each streamed message."""

    def __init__(self, thread_id: str, new_id: Callable[[], str], send: _Send):
        self.has_replied = False
        self._thread_id, self._new_id, self._send = thread_id, new_id, send
        self._open: dict[str, tuple[types.AssistantMessageItem, list[str]]] = {}

    def show(self, event: Event) -> None:
        match event:
            case PhaseStarted():
                self._send(types.ProgressUpdateEvent(text=event.label))
            case TextDelta():
                self._write(event)
            case AgentResult():
                self.reply(event.content, event.run_id)

    def reply(self, content: object, run_id: str = "") -> None:
        item = self._open.pop(run_id)[0] if run_id in self._open else self._begin()
        if not isinstance(content, str):
            content = f"```json\n{to_json(content, indent=2, fallback=str).decode()}\n```"
        final = item.model_copy(update={"content": [types.AssistantMessageContent(text=content)]})
        self._send(types.ThreadItemDoneEvent(item=final))
        self.has_replied = True

    def _begin(self) -> types.AssistantMessageItem:
        item = types.AssistantMessageItem(
            id=self._new_id(), thread_id=self._thread_id, created_at=datetime.now(UTC), content=[]
        )
        self._send(types.ThreadItemAddedEvent(item=item))
        return item

    def _write(self, piece: TextDelta) -> None:
        if piece.run_id not in self._open:
            self._open[piece.run_id] = self._begin(), []
        item, parts = self._open[piece.run_id]
        if piece.message_id not in parts:
            empty = types.AssistantMessageContent(text="")
            added = types.AssistantMessageContentPartAdded(content_index=len(parts), content=empty)
            self._send(types.ThreadItemUpdatedEvent(item_id=item.id, update=added))
            parts.append(piece.message_id)
        delta = types.AssistantMessageContentPartTextDelta(
            content_index=parts.index(piece.message_id), delta=piece.delta
        )
        self._send(types.ThreadItemUpdatedEvent(item_id=item.id, update=delta))
