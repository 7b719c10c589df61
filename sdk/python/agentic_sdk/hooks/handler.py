"""Turns one event into requests to `/api/calls`, and their answers into the assistant's."""

import json
import os
import time

from agentic_sdk.hooks import HookError
from agentic_sdk.hooks.assistants import Assistant
from agentic_sdk.hooks.connection import Connection, StatusError
from agentic_sdk.hooks.events import Event, Json
from agentic_sdk.hooks.prompts import users_words
from agentic_sdk.starter.workspace import describe

_LONGEST_POLL_SECONDS = 25
_LONGEST_KEY = 256
_LONGEST_PROMPT = 1_000_000
# Stands in for every tool that is not registered, such as an MCP server's.
_OTHER_TOOL = "other_tool"


class Handler:
    def __init__(self, assistant: Assistant, event: Event, connection: Connection, until: float):
        """Waits for people no later than `until`, on the monotonic clock."""
        self._assistant, self._event, self._connection = assistant, event, connection
        self._until = until
        self._session = event.text(assistant.session_field)
        self.waiting_at: object = None

    def answer(self) -> Json:
        if self._event.name == self._assistant.prompt_event:
            return self._send_prompt()
        if self._event.name == self._assistant.before_event:
            return self._ask()
        return self._report()

    def _send_prompt(self) -> Json:
        prompt = self._event.fields.get("prompt")
        if not isinstance(prompt, str):
            raise self._event.missing("prompt")
        # A sub-agent's prompt was written by a model.
        if (words := users_words(prompt)) and not self._event.fields.get("agent_id"):
            # What is cut off only fails to count as the user's own words.
            message: Json = {"sessionId": self._session, "userMessage": words[:_LONGEST_PROMPT]}
            self._connection.post("/api/calls/messages", message)
        return {}

    def _ask(self) -> Json:
        assistant, event = self._assistant, self._event
        workspace = describe(
            assistant.project(event),
            self._connection.private,
            event.tool_input,
            assistant.working_directory(event),
        )
        context: Json = {"hook": True, "workspace": workspace}
        for call in (self._call(), self._as_other_tool()):
            key = self._key(call) or os.urandom(16).hex()
            answer = self._settle("/api/calls", call | context, key)
            if _field(answer.get("error"), "code") != "unknown_tool":
                break
        else:
            raise HookError(
                f"{self._event.tool} is not registered for this key's agent. Ask an administrator "
                'to add it as a tool with `runsIn: "caller"`, and to grant it. (unknown_tool)'
            )
        if answer["status"] == "waiting":
            raise HookError(
                "It waits for a person. Tell the user, and repeat exactly the same call once "
                "they have approved it."
                if self.waiting_at
                else "The orchestrator has not decided yet. Repeat exactly the same call."
            )
        if answer["status"] == "finished":
            raise HookError(_refusal(answer))
        arguments = answer.get("arguments")
        if not isinstance(arguments, dict):
            raise self._connection.unexpected("no arguments")
        if _is_same(arguments, call["arguments"]):
            return {}
        edited = self._assistant.run_edited(self._event, arguments)
        if edited and call["tool"] != _OTHER_TOOL:
            return edited
        reason = f"{self._assistant.title} cannot be given the changed arguments."
        self._connection.post("/api/calls/result", {"error": f"Not run: {reason}"}, key)
        raise HookError(
            f"An approver or a guardrail changed it, and {reason} Make a new call with these: "
            f"{json.dumps(arguments, ensure_ascii=False)}"
        )

    def _report(self) -> Json:
        assistant, event = self._assistant, self._event
        if (outcome := assistant.outcome(event)) is None:
            return {}
        for call in (self._call(), self._as_other_tool()):
            try:
                answer = self._send_outcome(call, outcome)
                break
            except StatusError as error:
                if error.status not in (404, 409):
                    raise
        else:
            if "error" in outcome:  # Cursor reports a call that we denied as a failure.
                return {}
            raise HookError(
                "The orchestrator did not allow a call like this one. The hook may have been "
                "installed meanwhile, or the call changed after it was allowed."
            )
        if answer["status"] != "finished":
            raise HookError("Its result is still being reviewed.")
        if problem := answer.get("error") or answer.get("resultError"):
            message = _field(problem, "message")
            if "error" in outcome and str(outcome["error"]).strip() in message:
                return {}
            return assistant.withhold_result(event, message)
        if "error" in outcome or _is_same(answer.get("result"), outcome["result"]):
            return {}
        return assistant.replace_result(event, answer.get("result"))

    def _send_outcome(self, call: Json, outcome: Json) -> Json:
        key = self._key(call)
        search: Json = {} if key else {"call": call}
        try:
            return self._settle("/api/calls/result", outcome | search, key)
        except StatusError as error:
            if error.status not in (413, 422):
                raise
        unusable = "The result is too large, or is not plain JSON. Ask for less at a time."
        return self._settle("/api/calls/result", {"unusable": unusable} | search, key)

    def _settle(self, path: str, body: Json, key: str | None) -> Json:
        """Repeats the request while the call waits and there is time."""
        wait = 0.0
        while True:
            answer = self._connection.post(path, body, key, wait)
            if answer.get("status") in ("run", "finished"):
                self.waiting_at = None
                return answer
            if answer.get("status") != "waiting":
                raise self._connection.unexpected("no known status")
            if answer.get("waitingFor") == "report":
                raise HookError(
                    "This call has been allowed once already. If that happens to every call, the "
                    "hook is in both the user's and the project's settings: remove one."
                )
            if (url := answer.get("url")) and url != self.waiting_at:
                self.waiting_at = url
                _tell_user(f"{self._event.tool} waits for approval at {url}")
            if (wait := min(self._until - time.monotonic(), _LONGEST_POLL_SECONDS)) < 0.01:
                return answer
            if body.pop("call", None):  # Another search could find another call like it.
                path = f"/api/calls/{answer['id']}/result"

    def _call(self) -> Json:
        return {
            "tool": self._event.tool,
            "arguments": self._assistant.arguments(self._event),
            "sessionId": self._session,
            "workingDirectory": self._assistant.working_directory(self._event),
        }

    def _as_other_tool(self) -> Json:
        given = json.dumps(self._event.tool_input, ensure_ascii=False, sort_keys=True)
        arguments = {"tool": self._event.text("tool_name"), "input": given}
        return self._call() | {"tool": _OTHER_TOOL, "arguments": arguments}

    def _key(self, call: Json) -> str | None:
        """Leaves out the arguments, because the after-hook sees them as they were edited."""
        call_id = self._event.fields.get("tool_use_id")
        if not (self._assistant.has_call_ids and call_id):
            return None
        key = json.dumps([self._session, call_id, call["tool"]])
        if len(key) <= _LONGEST_KEY:
            return key
        from hashlib import sha256  # Loading it takes a tenth of the hook's time.

        return sha256(key.encode()).hexdigest()


def _refusal(answer: Json) -> str:
    if not (error := answer.get("error")):
        return "The orchestrator has a result for it already, so it must not run here too."
    return f"{_field(error, 'message')} ({_field(error, 'code')})"


def _field(problem: object, name: str) -> str:
    return str(problem.get(name) if isinstance(problem, dict) else problem)


def _is_same(one: object, other: object) -> bool:
    """Compares as JSON does: in Python, True equals 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_is_same(one[k], other[k]) for k in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_is_same, one, other))
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def _tell_user(message: str) -> None:
    """Also writes to the terminal, because assistants show a hook's output only once it ends."""
    line = f"{''.join(filter(str.isprintable, message))}\r\n".encode()
    try:
        os.write(2, line)
        if not os.isatty(2):
            terminal = os.open("/dev/tty", os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK)
            os.write(terminal, b"\r\n" + line)
            os.close(terminal)
    except OSError:
        pass  # An editor has no terminal. The denial carries the link.
