"""Adds the hook to a coding assistant's settings file."""

import codecs
import os
import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agentic_sdk.cli import text_files
from agentic_sdk.cli.json_document import JsonDocument, Location
from agentic_sdk.cli.output import CommandError
from agentic_sdk.hooks.assistants import ASSISTANTS

# The assistant waits this much longer than the hook does, which covers a slow start of Python.
_SPARE_SECONDS = 10
_OUR_COMMAND = re.compile(r"""\bagentic['"]? hook (claude-code|codex|cursor|gemini)\b""")


@dataclass(frozen=True)
class Layout:
    folder: str
    file: str
    next_step: str
    folder_variable: str = ""
    """The environment variable that moves the user's settings."""
    reads_comments: bool = False
    reads_bom: bool = True
    has_groups: bool = True
    has_status_message: bool = False
    ticks_per_second: int = 1
    fail_closed: dict[str, Any] = field(default_factory=dict)
    """The option with which the assistant itself blocks the call if the hook is killed."""


LAYOUTS = {
    "claude-code": Layout(
        ".claude",
        "settings.json",
        "Restart Claude Code.",
        folder_variable="CLAUDE_CONFIG_DIR",
        has_status_message=True,
        fail_closed={"onFailure": "block"},
    ),
    "codex": Layout(
        ".codex",
        "hooks.json",
        "Restart Codex, and trust the hooks under /hooks. Until you do, Codex skips them.",
        folder_variable="CODEX_HOME",
        reads_bom=False,
        has_status_message=True,
    ),
    "cursor": Layout(
        ".cursor",
        "hooks.json",
        "Restart Cursor. It runs a project's hooks only in a trusted workspace.",
        reads_comments=True,
        has_groups=False,
        fail_closed={"failClosed": True},
    ),
    "gemini": Layout(
        ".gemini",
        "settings.json",
        "Restart Gemini CLI. It runs a project's hooks only in a trusted folder.",
        folder_variable="GEMINI_CLI_HOME",
        reads_comments=True,
        ticks_per_second=1000,
    ),
}


def settings_path(name: str, for_user: bool) -> Path:
    layout = LAYOUTS[name]
    if not for_user:
        return Path.cwd() / layout.folder / layout.file
    if not (moved := os.environ.get(layout.folder_variable)):
        return Path.home() / layout.folder / layout.file
    # Gemini's variable stands for the home directory, and the others' for their own folder.
    return Path(moved, layout.folder if name == "gemini" else "", layout.file).absolute()


def lists_hook(path: Path) -> bool:
    return path.is_file() and bool(_OUR_COMMAND.search(path.read_text("utf-8", "replace")))


class SettingsFile:
    def __init__(self, name: str, path: Path):
        self.path, self._layout, self._assistant = path, LAYOUTS[name], ASSISTANTS[name]
        self._original, self._bom = b"", b""
        text = ""
        if path.exists():
            text, self._original = text_files.read(path), path.read_bytes()
        if self._original.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise self._refusal(f"{self._assistant.title} cannot read UTF-16. Save it as UTF-8")
        if self._original.startswith(codecs.BOM_UTF8):
            self._bom = codecs.BOM_UTF8
        try:
            self._document = JsonDocument(text if text.strip() else "{}\n")
        except (ValueError, RecursionError) as error:
            raise self._refusal(f"It is not valid JSON: {error}. Correct it") from None
        self._check()

    def add_hook(self, command: str, timeout: int) -> None:
        document, layout = self._document, self._layout
        if not layout.has_groups and "version" not in document.value:
            document.set(("version",), 1)
        if "hooks" not in document.value:
            document.set(("hooks",), {})
        ticks = (timeout + _SPARE_SECONDS) * layout.ticks_per_second
        for event in self._assistant.events:
            entry: dict[str, Any] = {"type": "command", "command": command, "timeout": ticks}
            if event == self._assistant.before_event:
                entry |= layout.fail_closed
                if layout.has_status_message:
                    entry["statusMessage"] = "Asking the orchestrator; approvals are in its inbox"
            self._add_entry(event, entry)

    def save(self) -> bool:
        """Returns whether the file changed."""
        content = self._bom + self._document.text.encode()
        if content != self._original:
            replace_file(self.path, content)
        return content != self._original

    def _add_entry(self, event: str, entry: dict[str, Any]) -> None:
        if event not in self._document.value["hooks"]:
            self._document.set(("hooks", event), [])
        listed = self._document.value["hooks"][event]
        if not isinstance(listed, list):
            raise self._refusal(f"`hooks.{event}` is not a list. Make it one")
        ours: list[Location] = []
        for index, item in enumerate(listed):
            handlers = item.get("hooks") if isinstance(item, dict) else None
            nested = enumerate(handlers if isinstance(handlers, list) else [])
            found: list[Location] = [(index, "hooks", n) for n, each in nested if _is_ours(each)]
            if found and item.get("matcher") not in (None, "", "*", ".*"):
                raise self._refusal(
                    f"`hooks.{event}` runs `agentic hook` for some tools only. Remove that entry"
                )
            ours += [(index,)] if _is_ours(item) else found
        if len(ours) > 1:
            raise self._refusal(f"`hooks.{event}` lists `agentic hook` twice. Remove one")
        if ours:
            self._document.set(("hooks", event, *ours[0]), entry)
        else:
            added = {"hooks": [entry]} if self._layout.has_groups else entry
            self._document.set(("hooks", event, len(listed)), added)

    def _check(self) -> None:
        """Refuses a file with which the assistant would start, and not run the hook."""
        settings, title = self._document.value, self._assistant.title
        if not isinstance(settings, dict) or not isinstance(settings.get("hooks", {}), dict):
            raise self._refusal("It and its `hooks` must be JSON objects. Correct it")
        if self._document.has_comments and not self._layout.reads_comments:
            raise self._refusal(f"{title} does not read a file that has comments. Remove them")
        if self._bom and not self._layout.reads_bom:
            raise self._refusal(f"{title} does not read a byte order mark. Save it without one")
        switch = settings.get("hooksConfig")
        if isinstance(switch, dict) and switch.get("enabled") is False:
            raise self._refusal("`hooksConfig.enabled` turns every hook off. Remove it")
        if settings.get("disableAllHooks"):
            raise self._refusal("`disableAllHooks` turns every hook off. Remove it")

    def _refusal(self, problem: str) -> CommandError:
        return CommandError(
            f"{self.path}: {problem}, and run this again. Nothing was changed.", "invalid_file"
        )


def replace_file(path: Path, content: bytes, mode: int | None = None) -> None:
    """Writes all or nothing, through any symbolic link. The mode stays, unless one is given."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    if mode is None:
        mode = target.stat().st_mode if target.exists() else 0o644
    descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
        draft.chmod(mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _is_ours(handler: object) -> bool:
    return isinstance(handler, dict) and bool(_OUR_COMMAND.search(str(handler.get("command"))))
