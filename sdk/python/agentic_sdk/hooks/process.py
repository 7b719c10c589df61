"""Runs one hook, and ends every failure with a denial.

An assistant runs the tool if its hook crashes or outlasts its timeout.
"""

import _thread
import json
import os
import signal
import sys
import time

from agentic_sdk.hooks import HookError
from agentic_sdk.hooks.assistants import ASSISTANTS, Assistant
from agentic_sdk.hooks.connection import connect
from agentic_sdk.hooks.events import MAX_INPUT_BYTES, Event, Json
from agentic_sdk.hooks.handler import Handler

# Below Gemini CLI's default of 60 seconds, for settings that were written by hand.
DEFAULT_TIMEOUT_SECONDS = 50
MAX_TIMEOUT_SECONDS = 3600
_BLOCKING_EXIT_CODE = 2
_USAGE = f"Use: agentic hook {'|'.join(ASSISTANTS)} [--timeout SECONDS] [--key-file PATH]"


class HookProcess:
    def __init__(self) -> None:
        self._assistant: Assistant | None = None
        self._event: Event | None = None
        self._handler: Handler | None = None
        self._answering = _thread.allocate_lock()

    def run(self, arguments: list[str]) -> None:
        """Answers the event on standard input, and exits."""
        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"):
            if number := getattr(signal, name, None):
                signal.signal(number, self._on_signal)
        try:
            answer, reason = self._handle(arguments), None
        except HookError as error:
            answer, reason = {}, str(error)
        except BaseException as error:
            # The error's own text could hold the key.
            answer, reason = {}, f"The hook failed ({type(error).__name__}). Reinstall `agentic`."
        self._answering.acquire()
        if reason is not None:
            self._deny(reason)
        _exit(answer)

    def _handle(self, arguments: list[str]) -> Json:
        self._assistant = assistant = ASSISTANTS.get(arguments[0])
        if assistant is None:
            raise HookError(f"There is no hook for {arguments[0]!r}. {_USAGE}")
        timeout, key_file = _options(arguments[1:])
        # The margin keeps an approval from being collected just as the hook gives up.
        until = time.monotonic() + timeout - min(5, timeout / 3)
        # A thread, because a signal's handler does not run while a name is being resolved.
        _thread.start_new_thread(self._deny_after, (timeout,))
        event = Event(sys.stdin.buffer.read(MAX_INPUT_BYTES + 1))
        if event.name not in assistant.events:
            remedy = (
                "Turn off Cursor's loading of other assistants' hooks, and install its own."
                if "cursor_version" in event.fields and arguments[0] != "cursor"
                else f"List it only for {', '.join(assistant.events)}."
            )
            raise HookError(f"The {assistant.title} hook has no event {event.name!r}. {remedy}")
        self._event = event
        self._handler = Handler(assistant, event, connect(key_file), until)
        return self._handler.answer()

    def _on_signal(self, number: int, _: object) -> None:
        if self._answering.acquire(blocking=False):
            self._deny(f"The hook was stopped by {signal.Signals(number).name}. Try again.")

    def _deny_after(self, seconds: float) -> None:
        time.sleep(seconds)
        if self._answering.acquire(blocking=False):
            self._deny(
                f"There was no answer within {seconds:g} seconds. Ask the user to check that the "
                "orchestrator runs, then try again."
            )

    def _deny(self, reason: str) -> None:
        assistant, event = self._assistant, self._event
        try:
            if self._handler and self._handler.waiting_at:
                reason += f" Decide at {self._handler.waiting_at}"
            denial = f"Agentic Orchestrator did not allow this call. {reason}"
            if assistant is None or event is None:
                _exit(assistant.deny(denial) if assistant else {}, denial)
            elif event.name == assistant.before_event:
                _exit(assistant.deny(denial))
            elif event.name == assistant.prompt_event:
                _exit(assistant.block_prompt(f"Agentic Orchestrator held this prompt. {reason}"))
            else:
                ran = "The tool ran, so do not repeat it, but its result has not been cleared."
                _exit(assistant.withhold_result(event, f"{ran} {reason}"))
        finally:
            _exit({}, reason)


def _options(arguments: list[str]) -> tuple[float, str | None]:
    try:
        given = dict(zip(arguments[::2], arguments[1::2], strict=True))
        timeout = float(given.pop("--timeout", DEFAULT_TIMEOUT_SECONDS))
    except ValueError:
        raise HookError(_USAGE) from None
    key_file = given.pop("--key-file", None)
    if given or not 0 < timeout <= MAX_TIMEOUT_SECONDS:
        raise HookError(f"{_USAGE}, with at most {MAX_TIMEOUT_SECONDS} seconds.")
    return timeout, key_file


def _exit(answer: Json, error: str | None = None) -> None:
    """With an `error`, exits with the code that blocks in every assistant, whatever the event."""
    code = _BLOCKING_EXIT_CODE
    try:
        if error:
            print(error, file=sys.stderr, flush=True)
        if answer or not error:
            # Codex ignores an answer that has half of a surrogate pair in it.
            text = json.dumps(answer, ensure_ascii=False)
            sys.stdout.buffer.write(f"{text}\n".encode(errors="replace"))
            sys.stdout.flush()
        if not error:
            code = 0
    finally:
        os._exit(code)
