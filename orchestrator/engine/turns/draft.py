"""Streams a segment's text to readers before the segment commits."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from orchestrator.domain.json import JsonObject
from orchestrator.domain.messages import Message
from orchestrator.engine.runs import events, queries, stream, transcript, transitions
from orchestrator.engine.runs.stream_writer import StreamWriter
from orchestrator.engine.runs.tables import Part, Run
from orchestrator.infra.db.database import Database, Tx

T = TypeVar("T")

_KINDS = {"TEXT_MESSAGE": "assistant", "REASONING_MESSAGE": "reasoning"}


class Superseded(Exception):
    """Another attempt has taken the segment over, or the run has ended."""


async def lock_attempt(tx: Tx, run_id: str, attempt: int) -> Run:
    run = await queries.lock(tx, run_id)
    if run.turn.attempt != attempt or run.finished_at:
        raise Superseded
    return run


class Draft:
    """Collects one attempt's events, which the writer takes in short batches."""

    def __init__(self, database: Database, writer: StreamWriter, run: Run):
        self.run = run
        self._database = database
        self._writer = writer
        self._unwritten: list[tuple[JsonObject, list[str]]] = []
        self._is_streaming = False
        self._is_first = True
        self._is_writing = False
        """One batch is written at a time, which keeps them in order."""
        self._refused: list[JsonObject] | None = None
        self._failure: Exception | None = None
        self._needs_attention = asyncio.Event()

    def show(self, event: JsonObject) -> None:
        if self._unwritten and event["type"].endswith("_MESSAGE_CONTENT"):
            last, deltas = self._unwritten[-1]
            if (last["type"], last.get("messageId")) == (event["type"], event["messageId"]):
                deltas.append(event["delta"])
                return
        self._unwritten.append((event, [event["delta"]] if "delta" in event else []))
        self._schedule()

    async def stream_during(self, work: Coroutine[Any, Any, T]) -> T:
        self._is_streaming = True
        working = asyncio.create_task(work)
        working.add_done_callback(lambda _: self._stop())
        try:
            while self._is_streaming or self._is_writing:
                await self._needs_attention.wait()
                self._needs_attention.clear()
                if self._failure:
                    raise self._failure
                if self._refused is not None:
                    await self._write_under_lock(self._refused)
            return working.result()
        finally:
            self._stop()
            working.cancel()
            with suppress(Exception, asyncio.CancelledError):
                await working

    def write(self, tx: Tx, run: Run) -> None:
        """Writes what is left. It is kept, since the step that commits may run again."""
        _append(tx, run, self._events())

    def take(self) -> list[JsonObject]:
        self._is_writing, self._is_first = True, False
        batch, self._unwritten = self._events(), []
        return batch

    def written(self) -> None:
        self._is_writing = False
        self._schedule()
        if not self._is_streaming:
            self._needs_attention.set()

    def refused(self, events: list[JsonObject]) -> None:
        self._refused = events
        self._needs_attention.set()

    def failed(self, error: Exception) -> None:
        self._failure = error
        self._needs_attention.set()

    def _schedule(self) -> None:
        if self._unwritten and self._is_streaming and not self._is_writing:
            self._writer.schedule(self, at_once=self._is_first)

    def _stop(self) -> None:
        self._is_streaming = False
        self._writer.withdraw(self)
        self._needs_attention.set()

    async def _write_under_lock(self, batch: list[JsonObject]) -> None:
        self._refused = None
        async with self._database.transaction() as tx:
            _append(tx, await lock_attempt(tx, self.run.id, self.run.turn.attempt), batch)
        self.written()

    def _events(self) -> list[JsonObject]:
        return [
            event | {"delta": "".join(deltas)} if deltas else event
            for event, deltas in self._unwritten
        ]


def _append(tx: Tx, run: Run, batch: list[JsonObject]) -> None:
    if batch:
        transitions.open_draft(run)
    stream.append(tx, run, *batch)


async def discard(tx: Tx, run: Run) -> None:
    """Retracts the text that a failed attempt streamed."""
    if await _close(tx, run):
        committed = await transcript.of_session(tx, run.tenant_id, run.session_id)
        stream.append(tx, run, events.messages_snapshot(committed))


async def keep(tx: Tx, run: Run) -> None:
    """Adds the streamed text to the transcript, since the person who cancelled has read it."""
    for position, message in enumerate(await _close(tx, run)):
        if message.role == "assistant" and message.content:
            transcript.add(tx, run, run.turn.segment + 1, Part.MESSAGES, message, position)


async def _close(tx: Tx, run: Run) -> list[Message]:
    """Ends the stream's open messages and steps, and returns the messages that were streamed."""
    if run.turn.draft_after is None:
        return []
    deltas: dict[tuple[str, str], list[str]] = {}
    still_open: dict[tuple[str, str], None] = {}
    steps: dict[str, JsonObject] = {}
    for _, event in await stream.read(tx, run.id, run.turn.draft_after):
        kind, _, moment = event["type"].rpartition("_")
        if kind == "STEP":
            steps[event["stepName"]] = event
        if kind not in _KINDS:
            continue
        key = kind, event["messageId"]
        if moment == "START":
            still_open[key] = None
            deltas.setdefault(key, [])
        elif moment == "CONTENT":
            deltas[key].append(event["delta"])
        else:
            del still_open[key]
    transitions.close_draft(run)
    stream.append(tx, run, *({"type": f"{kind}_END", "messageId": id} for kind, id in still_open))
    begun = [event for event in reversed(steps.values()) if event["type"] == "STEP_STARTED"]
    stream.append(tx, run, *(event | {"type": "STEP_FINISHED"} for event in begun))
    return [
        Message.model_validate({"id": id, "role": _KINDS[kind], "content": "".join(parts)})
        for (kind, id), parts in deltas.items()
    ]
