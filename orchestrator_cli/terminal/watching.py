"""Prints a run's event stream as a conversation."""

import re
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress

from rich.padding import Padding

from agentic_sdk import Event, PlatformClient, Run, Surface
from agentic_sdk.cli.output import Part, console, say, styled, text, truncate
from orchestrator.domain.json import JsonObject, parse
from orchestrator_cli.terminal import cards

_INDENT = "  "
_LONGEST_DETAIL = 300


async def watch_run(
    client: PlatformClient, run: Run, on_pending: Callable[[Surface], Awaitable[None]]
) -> None:
    """Prints a run until it ends, and calls `on_pending` after each pending surface's card."""
    screen = _Conversation(run["agentId"])
    screen.show_input(run["userId"], as_text(run["input"]))
    seen: set[str] = set()
    async with aclosing(client.stream_run(run["id"])) as events:
        async for event in events:
            if event.get("activityType") != "a2ui-surface" or "surface" not in event["content"]:
                screen.show(event)
                continue
            screen.end_line()
            streamed: Surface = event["content"]["surface"]
            if streamed["id"] not in seen:
                seen.add(streamed["id"])
                # The stream replays from the start, so the surface may already be answered.
                current = await client.get_surface(streamed["id"])
                if current["status"] == "pending":
                    say()
                    cards.show_card(current)
                    await on_pending(current)
            elif streamed["status"] != "pending" or streamed["votes"]:
                say(_INDENT, end="")
                cards.show_status(streamed)
                screen.speaker = None


class _Conversation:
    """Indents all text from users and agents, so that it cannot imitate a card or a command."""

    def __init__(self, agent: str):
        self.speaker: str | None = None
        self._agent = agent
        self._column = 0
        self._names: dict[str, str] = {}
        self._arguments: dict[str, list[str]] = {}
        self._unwritten: dict[str, list[str | None]] = {}

    def show_input(self, user: str, words: str) -> None:
        say((user, "bold cyan"))
        self._write(words)
        self.end_line()

    def show(self, event: Event) -> None:
        match event:
            case {"type": "TEXT_MESSAGE_CONTENT" | "TEXT_MESSAGE_END", "messageId": id}:
                self._unwritten.setdefault(id, []).append(event.get("delta"))
                self._write_in_turn()
            case {"type": "STEP_STARTED", "stepName": label}:
                self._agent_speaks()
                self._detail((f"▸ {truncate(label, 128)}", "bold"))
            case {"type": "MESSAGES_SNAPSHOT"}:
                self._detail(("↻ The agent failed. What it had just said is withdrawn.", "yellow"))
            case {"name": "waiting_for_agent", "value": {"agentId": str(id), "cause": str(cause)}}:
                notice = f"… Waiting for {truncate(id, 64)}. {truncate(cause, _LONGEST_DETAIL)}"
                self._detail((notice, "yellow"))
            case {"type": "TOOL_CALL_START", "toolCallId": id, "toolCallName": name}:
                self._names[id], self._arguments[id] = truncate(name, 64), []
            case {"type": "TOOL_CALL_ARGS", "toolCallId": id, "delta": delta}:
                self._arguments[id].append(delta)
            case {"type": "TOOL_CALL_END", "toolCallId": id}:
                self._agent_speaks()
                arguments = truncate("".join(self._arguments.pop(id)), _LONGEST_DETAIL)
                self._detail(("→ ", "blue"), (self._names[id], "blue"), " ", (arguments, "dim"))
            case {"type": "TOOL_CALL_RESULT", "toolCallId": id}:
                failed = _has_failed(event)
                mark, style = ("✗", "red") if failed else ("✓", "green")
                result = truncate(_result(event), _LONGEST_DETAIL)
                name = self._names.get(id, "")
                self._detail((f"{mark} {name} ", style), (result, "" if failed else "dim"))
            case {"type": "RUN_FINISHED"}:
                self.end_line()
                cancelled = event["outcome"]["type"] == "cancelled"
                say("\nRun ", styled("cancelled" if cancelled else "completed"), ".")
            case {"type": "RUN_ERROR", "code": code, "message": message}:
                self.end_line()
                say("\nRun ", styled("failed"), f" ({code}): {truncate(message, 2000)}")

    def end_line(self) -> None:
        if self._column:
            say()
            self._column = 0

    def _write_in_turn(self) -> None:
        """Prints one message at a time, since a flow's parallel branches stream at once."""
        for id, deltas in list(self._unwritten.items()):
            if words := "".join(filter(None, deltas)):
                self._agent_speaks()
                self._write(words)
            if None not in deltas:
                deltas.clear()
                return
            self.end_line()
            del self._unwritten[id]

    def _agent_speaks(self) -> None:
        if self.speaker != self._agent:
            self.speaker = self._agent
            say("\n", (self._agent, "bold magenta"))

    def _write(self, words: str) -> None:
        """Wraps text as it arrives. Lines break between words, unless a word spans two deltas."""
        pieces, width = [], max(console.width - 1, 20)
        shown = text(words).plain.replace("\t", "    ")
        for word in re.findall(rf"\n| |[^ \n]{{1,{width // 2 - len(_INDENT)}}}", shown):
            size = text(word).cell_len
            if word == "\n" or self._column + size > width:
                pieces.append("\n")
                self._column = 0
                if word.isspace():
                    continue
            if not self._column:
                pieces.append(_INDENT)
                self._column = len(_INDENT)
            pieces.append(word)
            self._column += size
        say("".join(pieces), end="")

    def _detail(self, *parts: Part) -> None:
        self.end_line()
        console.print(Padding(text(*parts), (0, 0, 0, len(_INDENT)), expand=False))


async def last_result(client: PlatformClient, run_id: str) -> str | None:
    """Returns what the last call of a finished run gave, in words."""
    results = [e async for e in client.stream_run(run_id) if e["type"] == "TOOL_CALL_RESULT"]
    return _result(results[-1]) if results else None


def as_text(content: str | list[JsonObject]) -> str:
    """Media in a list of content parts are shown by their type, such as `[image]`."""
    if isinstance(content, str):
        return content
    return " ".join(part.get("text", f"[{part['type']}]") for part in content)


def _has_failed(result: Event) -> bool:
    return "error" in (result.get("metadata") or {})


def _result(event: Event) -> str:
    content = event["content"]
    if isinstance(content, list):
        return as_text(content)
    if _has_failed(event):
        with suppress(ValueError):
            match parse(content):
                case {"error": {"code": code, "message": message}}:
                    return f"{code}: {message}"
    return str(content)
