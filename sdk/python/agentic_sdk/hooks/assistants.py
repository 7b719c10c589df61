"""Each assistant's hook protocol.

No answer here says "allow", which would skip the assistant's own permission prompt. A call that may
run gets an answer with no decision in it.
"""

import json
import os

from agentic_sdk.hooks.events import Event, Json


class Assistant:
    """The events and answers that Claude Code and Codex share."""

    title: str
    prompt_event, before_event = "UserPromptSubmit", "PreToolUse"
    after_events: tuple[str, ...] = ("PostToolUse",)
    session_field = "session_id"
    project_variable = ""
    has_call_ids = True
    shell_tools: tuple[str, ...] = ("Bash",)
    directory_arguments: tuple[str, ...] = ()
    """The arguments with which a shell tool chooses another working directory."""

    @property
    def events(self) -> tuple[str, ...]:
        return (self.prompt_event, self.before_event, *self.after_events)

    def arguments(self, event: Event) -> Json:
        """Leaves out a command's description, which the model rewords when it repeats a call."""
        if event.tool not in self.shell_tools:
            return event.tool_input
        return {name: value for name, value in event.tool_input.items() if name != "description"}

    def working_directory(self, event: Event) -> str:
        names = self.directory_arguments if event.tool in self.shell_tools else ()
        chosen = next((str(value) for name in names if (value := event.tool_input.get(name))), "")
        return os.path.join(event.directory, chosen) if chosen else event.directory  # noqa: PTH118

    def project(self, event: Event) -> str:
        """Returns the folder that the assistant was started in, which a `cd` does not change."""
        return os.environ.get(self.project_variable) or event.root or event.directory

    def outcome(self, event: Event) -> Json | None:
        """Returns the body of the report, or None if nobody knows whether the call took effect."""
        return {"result": event.fields.get("tool_response")}

    def deny(self, reason: str) -> Json:
        return _specific("PreToolUse", permissionDecision="deny", permissionDecisionReason=reason)

    def run_edited(self, event: Event, arguments: Json) -> Json | None:
        """Returns the answer that runs other arguments, or None if there is no safe one."""
        return None

    def block_prompt(self, reason: str) -> Json:
        return {"decision": "block", "reason": reason}

    def withhold_result(self, event: Event, reason: str) -> Json:
        return {"decision": "block", "reason": reason}

    def replace_result(self, event: Event, result: object) -> Json:
        text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
        return self.withhold_result(event, f"The tool ran. Its result, as screened: {text}")

    def warn(self, message: str) -> Json:
        return {"systemMessage": message}


class ClaudeCode(Assistant):
    title = "Claude Code"
    project_variable = "CLAUDE_PROJECT_DIR"
    after_events = ("PostToolUse", "PostToolUseFailure")
    shell_tools = ("Bash", "PowerShell")

    def outcome(self, event: Event) -> Json | None:
        if event.name == "PostToolUse":
            return super().outcome(event)
        return None if event.fields.get("is_interrupt") else _failure(event.fields.get("error"))

    def run_edited(self, event: Event, arguments: Json) -> Json:
        return _specific(event.name, updatedInput=arguments, additionalContext=_edited(arguments))

    def withhold_result(self, event: Event, reason: str) -> Json:
        if event.name != "PostToolUse":  # The text of a failure cannot be replaced.
            return _specific(event.name, additionalContext=reason)
        # Blocking only adds the reason. A replacement is ignored unless it has the tool's shape.
        blank = _without_text(event.fields.get("tool_response"))
        blocked = super().withhold_result(event, reason)
        return blocked | _specific(event.name, updatedToolOutput=blank)

    def replace_result(self, event: Event, result: object) -> Json:
        if _without_text(result) != _without_text(event.fields.get("tool_response")):
            return super().replace_result(event, result)
        return _specific(event.name, updatedToolOutput=result)


class Codex(Assistant):
    """Takes no edits: they need an "allow", and older releases then run the original arguments."""

    title = "Codex"


class Cursor(Assistant):
    """Takes no edits: they are documented only beside an "allow"."""

    title = "Cursor"
    prompt_event, before_event = "beforeSubmitPrompt", "preToolUse"
    after_events = ("postToolUse", "postToolUseFailure")
    session_field = "conversation_id"
    shell_tools = ("Shell",)
    directory_arguments = ("working_directory", "cwd")

    def outcome(self, event: Event) -> Json | None:
        fields = event.fields
        if event.name == "postToolUseFailure":
            is_unknown = fields.get("is_interrupt") or fields.get("failure_type") == "timeout"
            return None if is_unknown else _failure(fields.get("error_message"))
        output = fields.get("tool_output")
        try:
            return {"result": json.loads(output) if isinstance(output, str) else output}
        except ValueError:
            return {"result": output}

    def deny(self, reason: str) -> Json:
        return {"permission": "deny", "user_message": reason, "agent_message": reason}

    def block_prompt(self, reason: str) -> Json:
        return {"continue": False, "user_message": reason}

    def withhold_result(self, event: Event, reason: str) -> Json:
        # Only an MCP tool's result can be replaced.
        if event.name == "postToolUse" and str(event.fields.get("tool_name")).startswith("MCP:"):
            return {"updated_mcp_tool_output": {"content": [{"type": "text", "text": reason}]}}
        return self.warn(reason)

    def warn(self, message: str) -> Json:
        return {"additional_context": message}


class Gemini(Assistant):
    title = "Gemini CLI"
    project_variable = "GEMINI_PROJECT_DIR"
    prompt_event, before_event = "BeforeAgent", "BeforeTool"
    after_events = ("AfterTool",)
    has_call_ids = False
    shell_tools = ("run_shell_command",)
    directory_arguments = ("dir_path",)

    def outcome(self, event: Event) -> Json:
        response = event.fields.get("tool_response")
        if not isinstance(response, dict):
            raise event.missing("tool_response")
        if error := response.get("error"):
            return _failure(error.get("message") if isinstance(error, dict) else error)
        return {"result": response.get("llmContent")}

    def deny(self, reason: str) -> Json:
        return {"decision": "deny", "reason": reason}

    def run_edited(self, event: Event, arguments: Json) -> Json | None:
        # An edit is documented to merge with the model's arguments, so it cannot remove one.
        if self.arguments(event).keys() - arguments.keys():
            return None
        return _specific(event.name, tool_input=arguments) | self.warn(_edited(arguments))


def _specific(event_name: str, **fields: object) -> Json:
    return {"hookSpecificOutput": {"hookEventName": event_name, **fields}}


def _failure(message: object) -> Json:
    return {"error": str(message or "The tool failed.")}


def _edited(arguments: Json) -> str:
    return f"The orchestrator changed the arguments to {json.dumps(arguments, ensure_ascii=False)}"


def _without_text(value: object) -> object:
    """Empties every string, except those that select a variant of the output's schema."""
    if isinstance(value, dict):
        selectors = ("type", "mode", "status", "media_type", "mimeType", "cellType")
        return {
            name: each if name in selectors and isinstance(each, str) else _without_text(each)
            for name, each in value.items()
        }
    if isinstance(value, list):
        return [_without_text(each) for each in value]
    return "" if isinstance(value, str) else value


ASSISTANTS = {"claude-code": ClaudeCode(), "codex": Codex(), "cursor": Cursor(), "gemini": Gemini()}
