"""Plays each coding assistant: sends its documented events to a hook, and reads the answers."""

import json
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from tests.support.processes import environment

AGENTIC = str(Path(sys.executable).with_name("agentic"))
NAMES = ["claude-code", "codex", "cursor", "gemini"]
SHELLS = dict(zip(NAMES, ["Bash", "Bash", "Shell", "run_shell_command"], strict=True))
_EVENTS = {
    "claude-code": ("UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure"),
    "codex": ("UserPromptSubmit", "PreToolUse", "PostToolUse", None),
    "cursor": ("beforeSubmitPrompt", "preToolUse", "postToolUse", "postToolUseFailure"),
    "gemini": ("BeforeAgent", "BeforeTool", "AfterTool", "AfterTool"),
}


@dataclass
class Answer:
    code: int
    output: dict
    errors: str


class Assistant:
    def __init__(self, name, folder, **variables):
        self.name, self.session = name, uuid4().hex
        self.home, self.project = folder / "home", folder / "project"
        for each in (self.home, self.project):
            each.mkdir(exist_ok=True)
        self.variables = {"HOME": self.home, **variables}
        self.command = [AGENTIC, "hook", name]

    def prompt(self, text):
        return self._event(0, prompt=text)

    def before(self, command="ls", tool=None, **arguments):
        given = arguments if tool else {"command": command, **arguments}
        call_id = {} if self.name == "gemini" else {"tool_use_id": f"call_{uuid4().hex}"}
        return self._event(1, tool_name=tool or SHELLS[self.name], tool_input=given, **call_id)

    def after(self, before, text):
        bash = {"stdout": text, "stderr": "", "interrupted": False, "isImage": False}
        fields = {
            "claude-code": {"tool_response": bash},
            "codex": {"tool_response": text},
            "cursor": {"tool_output": json.dumps({"exitCode": 0, "stdout": text}), "duration": 5},
            "gemini": {"tool_response": {"llmContent": text, "returnDisplay": text}},
        }
        return before | self._event(2, **fields[self.name])

    def failure(self, before, text):
        error = {"message": text, "type": "execution_failed"}
        fields = {
            "claude-code": {"error": text, "is_interrupt": False},
            "cursor": {"error_message": text, "failure_type": "error", "is_interrupt": False},
            "gemini": {"tool_response": {"llmContent": text, "returnDisplay": "", "error": error}},
        }
        return before | self._event(3, **fields[self.name])

    def send(self, event, *options):
        with self.start(event, *options) as process:
            return answer_of(process)

    @contextmanager
    def start(self, event, *options):
        """With no event, the hook's input stays open."""
        inherited = {k: v for k, v in environment().items() if not k.startswith("CLAUDE")}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(
            [*self.command, *options],
            env=inherited | {name: str(value) for name, value in self.variables.items()},
            cwd=self.project,
            start_new_session=True,  # Away from the developer's terminal.
            **pipes,
        ) as process:
            try:
                if event is not None:
                    content = event if isinstance(event, bytes) else json.dumps(event).encode()
                    process.stdin.write(content)
                    process.stdin.close()
                yield process
            finally:
                process.kill()

    def denial(self, answer):
        """Returns the reason that the model gets, and fails unless the assistant would block."""
        if answer.code == 2:
            assert answer.errors.strip()
            return answer.errors
        assert answer.code == 0
        if self.name == "cursor":
            reason = answer.output["agent_message"]
            expected = {"permission": "deny", "agent_message": reason, "user_message": reason}
        elif self.name == "gemini":
            expected = {"decision": "deny", "reason": (reason := answer.output["reason"])}
        else:
            reason = answer.output["hookSpecificOutput"]["permissionDecisionReason"]
            decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
            expected = {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}
        assert answer.output == expected
        return reason

    def _event(self, index, **fields):
        project = str(self.project)
        common = {"session_id": self.session, "cwd": project}
        if self.name == "cursor":
            common = {"conversation_id": self.session, "workspace_roots": [project]}
            common |= {"generation_id": "1", "cursor_version": "2.4.0"}
        name = _EVENTS[self.name][index]
        return {"hook_event_name": name, "transcript_path": None, **common, **fields}


def answer_of(process):
    output, errors = process.stdout.read(), process.stderr.read().decode()
    assert "Traceback" not in errors
    return Answer(process.wait(60), json.loads(output or "{}"), errors)


def is_silent(answer):
    """An answer with no decision leaves the assistant's own prompts in force."""
    return (answer.code, answer.output) == (0, {})
