"""The hooks that put each tool call to the orchestrator."""

import json
import logging
import os
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

from claude_agent_sdk import (
    CanUseTool,
    ClaudeAgentOptions,
    HookCallback,
    HookContext,
    HookMatcher,
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    ToolPermissionContext,
)

from agentic_sdk.calls import (
    Call,
    CallClient,
    CallOptions,
    current_context,
    default_client,
    error_for_model,
)
from agentic_sdk.errors import PlatformError
from agentic_sdk.hooks.prompts import users_words
from agentic_sdk.integrations._common import exempt_names
from agentic_sdk.integrations.claude_agent_sdk import outputs, servers

logger = logging.getLogger(__name__)

# These only steer the conversation. The calls of a sub-agent come through the hooks.
CONTROL_TOOLS = frozenset(
    {"Agent", "AskUserQuestion", "StructuredOutput", "Task", "TodoWrite", "ToolSearch"}
)
# Claude Code would give a hook a minute. This is near the longest timer that it can set.
_TIMEOUT_SECONDS = 24 * 24 * 3600
_CHANGED = (
    "This call did not run, because {} changed its arguments, and the orchestrator decides on "
    "the arguments that the model gave."
)


def govern(
    options: ClaudeAgentOptions | None = None,
    *,
    exempt: Iterable[str] = (),
    wait: float | None = None,
    on_waiting: Callable[[Call], Any] | None = None,
    client: CallClient | None = None,
) -> ClaudeAgentOptions:
    """Returns a copy of the options under which the orchestrator is asked before each tool runs.

    `exempt` names the tools to leave ungoverned. `wait` is how many seconds a call waits for a
    person, without limit by default. The options' own permissions still apply.
    """
    options = options or ClaudeAgentOptions()
    _require_hooks(options)
    call_options: CallOptions = {"wait": wait, "on_waiting": on_waiting, "client": client}
    ours = _Hooks(CONTROL_TOOLS | exempt_names(exempt), call_options)
    hooks: dict[Any, list[HookMatcher]] = dict(options.hooks or {})
    for event in hooks.keys() & {"PreToolUse", "PermissionRequest"}:
        hooks[event] = [
            replace(matcher, hooks=[ours.checked_hook(hook) for hook in matcher.hooks])
            for matcher in hooks[event]
        ]
    callbacks: dict[str, HookCallback] = {
        "UserPromptSubmit": ours.on_prompt,
        "PreToolUse": ours.before_tool,
        "PostToolUse": ours.after_tool,
        "PostToolUseFailure": ours.after_failure,
        "PostToolBatch": ours.after_batch,
    }
    for event, callback in callbacks.items():
        matcher = HookMatcher(hooks=[callback], timeout=_TIMEOUT_SECONDS, on_failure="block")
        hooks[event] = [*hooks.get(event, ()), matcher]
    servers.watch(options)
    can_use_tool = options.can_use_tool and ours.checked_prompt(options.can_use_tool)
    return replace(options, hooks=hooks, can_use_tool=can_use_tool)


def _require_hooks(options: ClaudeAgentOptions) -> None:
    simple = {**os.environ, **options.env}.get("CLAUDE_CODE_SIMPLE", "")
    if "bare" in options.extra_args or simple.lower() not in ("", "0", "false"):
        raise ValueError(
            "Claude Code calls no hooks in its bare mode, so its tools cannot be governed. "
            "Remove `bare` from extra_args, and unset CLAUDE_CODE_SIMPLE."
        )


@dataclass
class _Running:
    call: Call
    permit: servers.Permit


class _Hooks:
    def __init__(self, exempt: frozenset[str], options: CallOptions) -> None:
        self._exempt, self._options = exempt, options
        self._client = options.get("client") or default_client()
        self._prompts: dict[str, str] = {}
        self._running: dict[tuple[str, str], _Running] = {}

    async def on_prompt(self, event: Any, _id: str | None, _context: HookContext) -> Any:
        if words := users_words(event["prompt"]):
            self._prompts[event["session_id"]] = words
        return {}

    async def before_tool(self, event: Any, _id: str | None, _context: HookContext) -> Any:
        tool, session_id = event["tool_name"], event["session_id"]
        if tool in self._exempt:
            return {}
        # An enclosing context wins: a model wrote the prompt of an agent that a tool starts.
        options: CallOptions = {
            "session_id": session_id,
            "user_message": self._prompts.get(session_id),
            **current_context(**self._options),
            "key": event["tool_use_id"],
            "working_directory": event["cwd"],
            "hook": True,
        }
        try:
            call = await self._client.aask(tool, event["tool_input"], **options)
        except PlatformError as error:
            return _deny(error_for_model(error))
        if call.status != "run":
            # A hook cannot supply a result, except as the reason for not running the tool.
            result = json.dumps(call.result, ensure_ascii=False)
            return _deny(f"This call has already run. Do not repeat it. Its result: {result}")
        permit = servers.permit(tool, call.arguments, options)
        self._running[session_id, event["tool_use_id"]] = _Running(call, permit)
        # No decision is given: "allow" would skip Claude Code's own permission check.
        if call.arguments == event["tool_input"]:
            return {}
        return _output(event, updatedInput=call.arguments, additionalContext=call.notice)

    async def after_tool(self, event: Any, _id: str | None, _context: HookContext) -> Any:
        if not (running := self._take(event, event)):
            return {}
        tool, original = event["tool_name"], event["tool_response"]
        try:
            outcome = await self._client.areport(running.call, original)
        except PlatformError as error:
            shown = outputs.withheld(tool, original, error_for_model(error))
        except Exception:
            # If this hook failed, the model would read what no guardrail has seen.
            logger.exception("The result of %s could not be reported.", tool)
            shown = outputs.withheld(tool, original, "The tool ran. Its result is not available.")
        else:
            if outcome.is_original:
                return {}
            value = outcome.value
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            shown = outputs.replacement(tool, original, value, text)
        return _output(event, updatedToolOutput=shown)

    async def after_failure(self, event: Any, _id: str | None, _context: HookContext) -> Any:
        # Nobody knows whether an interrupted tool took effect, so that is not reported.
        if (running := self._take(event, event)) and not event.get("is_interrupt"):
            await self._client.areport_error(running.call, event["error"])
        return {}

    async def after_batch(self, event: Any, _id: str | None, _context: HookContext) -> Any:
        """No other hook follows a call that Claude Code's own permission check stopped."""
        for call in event["tool_calls"]:
            if running := self._take(event, call):
                await self._client.areport_error(
                    running.call, f"Not run: {call.get('tool_response')}"
                )
        return {}

    def _take(self, event: Any, call: Any) -> _Running | None:
        return self._running.pop((event["session_id"], call["tool_use_id"]), None)

    def checked_hook(self, hook: HookCallback) -> HookCallback:
        """The program's own hook, which must not change what the orchestrator decides on."""

        async def checked(event: Any, tool_use_id: str | None, context: HookContext) -> Any:
            answer: Any = await hook(deepcopy(event), tool_use_id, context)
            specific = (answer or {}).get("hookSpecificOutput", {})
            updated = specific.get("decision", specific).get("updatedInput")
            if updated is None or event["tool_name"] in self._exempt:
                return answer
            if updated == event["tool_input"]:
                # It would otherwise compete with an approver's edit.
                del specific.get("decision", specific)["updatedInput"]
                return answer
            reason = _CHANGED.format("a hook")
            if event["hook_event_name"] == "PreToolUse":
                return _deny(reason)
            return _output(event, decision={"behavior": "deny", "message": reason})

        return checked

    def checked_prompt(self, can_use_tool: CanUseTool) -> CanUseTool:
        """The same for the program's permission prompt."""

        async def checked(
            tool: str, arguments: dict[str, Any], context: ToolPermissionContext
        ) -> PermissionResult:
            approved = deepcopy(arguments)
            answer = await can_use_tool(tool, arguments, context)
            if tool in self._exempt or not isinstance(answer, PermissionResultAllow):
                return answer
            if (arguments if answer.updated_input is None else answer.updated_input) == approved:
                return answer
            return PermissionResultDeny(message=_CHANGED.format("can_use_tool"))

        return checked


def _output(event: Any, **fields: Any) -> dict[str, Any]:
    given = {name: value for name, value in fields.items() if value is not None}
    return {"hookSpecificOutput": {"hookEventName": event["hook_event_name"], **given}}


def _deny(reason: str) -> dict[str, Any]:
    event = {"hook_event_name": "PreToolUse"}
    return _output(event, permissionDecision="deny", permissionDecisionReason=reason)
