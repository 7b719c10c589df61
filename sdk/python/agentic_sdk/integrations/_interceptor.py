"""Takes one tool call through the gateway, for frameworks that let us wrap its execution."""

from collections.abc import Awaitable, Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from agentic_sdk.calls import (
    Call,
    CallClient,
    Outcome,
    call_context,
    current_context,
    default_client,
    error_for_model,
)
from agentic_sdk.errors import CallError, CallPendingError, ToolError, UnreportedError
from agentic_sdk.integrations._common import exempt_names

PAUSED = "The tool paused its agent. When the agent resumes, the tool is called again."
"""The recorded result of a call that its own tool paused."""

Arguments = dict[str, Any]


@dataclass(frozen=True)
class ToolCall:
    tool: str
    arguments: Arguments
    id: str
    """The same after a resume, and different for any other call that a model makes."""


@dataclass(frozen=True)
class Reply:
    """What goes back to the framework."""

    value: Any
    is_original: bool = False
    """Whether `value` is the tool's own object. If not, it is JSON from the server."""
    is_error: bool = False
    notice: str | None = None
    """Tells the model that an approver edited the arguments."""


@dataclass(frozen=True)
class Pause:
    """Returned in place of a result by a tool that raised its framework's signal to pause."""

    signal: BaseException


class HandledFailure(ToolError):
    """A failure that the framework shows to the model. `original` is its own form of it."""

    def __init__(self, message: str, original: Any):
        super().__init__(message)
        self.original = original


class Interceptor:
    def __init__(
        self,
        exempt: Iterable[str],
        wait: float | None,
        on_waiting: Callable[[Call], Any] | None,
        client: CallClient | None,
    ):
        self.exempt = exempt_names(exempt)
        self._options: dict[str, Any] = {"wait": wait, "on_waiting": on_waiting, "client": client}

    def conversation(self, session_id: str, user_message: str) -> AbstractContextManager[Any]:
        """An enclosing context wins: a model wrote the prompt of an agent that a tool starts."""
        outer = current_context()
        return call_context(
            session_id=outer.get("session_id") or session_id,
            user_message=outer.get("user_message", user_message),
            **self._options,
        )

    def run(
        self, call: ToolCall, execute: Callable[[Arguments], Any], to_json: Callable[[Any], Any]
    ) -> Reply:
        progress = _Progress(call, to_json)
        while progress.reply is None:
            with progress:
                progress.finish(
                    default_client().run(
                        call.tool,
                        call.arguments,
                        lambda arguments: progress.keep(execute(arguments)),
                        key=progress.key,
                        to_json=progress.to_json,
                    )
                )
        return progress.reply

    async def arun(
        self,
        call: ToolCall,
        execute: Callable[[Arguments], Awaitable[Any]],
        to_json: Callable[[Any], Any] = lambda value: value,
    ) -> Reply:
        progress = _Progress(call, to_json)

        async def kept(arguments: Arguments) -> Any:
            return progress.keep(await execute(arguments))

        while progress.reply is None:
            with progress:
                progress.finish(
                    await default_client().arun(
                        call.tool, call.arguments, kept, key=progress.key, to_json=progress.to_json
                    )
                )
        return progress.reply


class _Progress:
    """Turns each answer, or error, into a reply or into a reason to ask again."""

    def __init__(self, call: ToolCall, to_json: Callable[[Any], Any]):
        self.reply: Reply | None = None
        self._call = call
        self._to_json = to_json
        self._resumes = 0
        self._pause: Pause | None = None
        self._failure: HandledFailure | None = None

    @property
    def key(self) -> str:
        return f"{self._resumes}/{self._call.id}"

    def keep(self, value: Any) -> Any:
        if isinstance(value, Pause):
            self._pause = value
        return value

    def to_json(self, value: Any) -> Any:
        return PAUSED if isinstance(value, Pause) else self._to_json(value)

    def finish(self, outcome: Outcome) -> None:
        if self._pause:
            raise self._pause.signal
        if not outcome.is_original and isinstance(outcome.value, str) and outcome.value == PAUSED:
            # The framework starts a resumed tool from its first line, which is a new call.
            self._resumes += 1
        else:
            self.reply = Reply(outcome.value, outcome.is_original, notice=outcome.notice)

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, HandledFailure):
            # Asking again gives the error's text as the guardrails left it.
            if self._failure:
                self.reply = Reply(str(error), is_error=True)
            self._failure = error
            return True
        # An outage stops the run. A model that was told would try again under a new call id.
        if not isinstance(error, CallError) or isinstance(
            error, CallPendingError | UnreportedError
        ):
            return False
        if self._failure and str(self._failure) in error.detail:
            self.reply = Reply(self._failure.original, is_original=True, is_error=True)
        else:
            self.reply = Reply(error_for_model(error), is_error=True)
        return True
