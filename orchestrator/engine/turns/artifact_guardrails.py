"""Screens a run's input together with the text files that it names as artifacts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from orchestrator.domain.artifacts import Purpose, id_in, ids_in
from orchestrator.domain.errors import NotFound, Problem, TooLarge
from orchestrator.domain.guardrails import Hit, Stage, first_blocking
from orchestrator.domain.json import Json, JsonObject
from orchestrator.engine.artifacts.service import Artifacts
from orchestrator.engine.artifacts.tables import Artifact
from orchestrator.engine.turns.input_guardrails import PendingInput, replace_content
from orchestrator.governance.guardrails import texts
from orchestrator.governance.guardrails.screener import Screener
from orchestrator.governance.guardrails.tables import Guardrail

MAX_SCREENED_BYTES = 16 * 2**20
"""As much as a request could carry inline."""


@dataclass(frozen=True)
class ScreenedInput:
    hits: Sequence[Hit]
    redactions: Mapping[str, str] = field(default_factory=dict)
    file_texts: Sequence[str] = ()
    """What a reviewer must see besides the messages, as redacted."""
    copies: Mapping[str, Artifact] = field(default_factory=dict)
    """The redacted copy of each artifact that needs one. The upload stays as its user sent it."""

    def redact(self, pending: PendingInput) -> None:
        for entry in pending.entries if self.copies else ():
            if isinstance(content := entry.message.content, list):
                replace_content(pending.run, entry, [self._redacted(part) for part in content])
        pending.redact(self.redactions)

    def _redacted(self, part: JsonObject) -> Json:
        copy = self.copies.get(id_in(part) or "")
        return copy.part if copy else part


async def screen(
    screener: Screener, artifacts: Artifacts, guardrails: Sequence[Guardrail], pending: PendingInput
) -> ScreenedInput:
    origin = pending.run.origin
    try:
        files = await _text_files(artifacts, pending)
        content = [*pending.content, *(text for _, text in files)]
        found = await screener.screen(guardrails, Stage.INPUT, origin, content)
        changes, copies = found.redactions, {}
        for file, text in () if first_blocking(found.hits) else files:
            if text in changes:
                name = file.filename and changes.get(file.filename, file.filename)
                copies[file.id] = await artifacts.save(
                    origin, changes[text].encode(), file.media_type, name, Purpose.INPUT
                )
    except Problem as problem:
        cause = problem.detail.rstrip(".")
        name = guardrails[0].key
        return ScreenedInput(
            [Hit(guardrail=name, stage=Stage.INPUT, action="block", failure=cause)]
        )
    return ScreenedInput(found.hits, changes, [changes.get(t, t) for _, t in files], copies)


async def _text_files(artifacts: Artifacts, pending: PendingInput) -> list[tuple[Artifact, str]]:
    named = (id for entry in pending.entries for id in ids_in(entry.message.content))
    files, size = [], 0
    for id in dict.fromkeys(named):
        try:
            file = await artifacts.find(pending.run.origin, id)
        except NotFound:
            continue  # No agent can get it either.
        if texts.may_hold_text(file.media_type) and texts.holds_text(
            file.media_type, await artifacts.read(file, 0, texts.HEAD_BYTES)
        ):
            if (size := size + file.size_bytes) > MAX_SCREENED_BYTES:
                raise TooLarge(f"its text files have over {MAX_SCREENED_BYTES // 2**20} MiB")
            files.append((file, texts.file_text(await artifacts.read(file))))
    return files
