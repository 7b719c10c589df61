"""Finds, redacts and withholds user input for guardrails: a run's input, and people's answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import select

from orchestrator.domain.guardrails import Stage
from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.page import ContextEntry, PageInput
from orchestrator.domain.runs import Protocol, RunStatus
from orchestrator.engine.runs import transitions
from orchestrator.engine.runs.lifecycle import title_of
from orchestrator.engine.runs.tables import Part, Run, Session, TranscriptEntry, Turn
from orchestrator.engine.surfaces.tables import Kind, Surface
from orchestrator.governance.guardrails import texts
from orchestrator.governance.guardrails.coverage import guardrails_covering
from orchestrator.governance.guardrails.tables import Guardrail
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.infra.db.database import Tx

WITHHELD = "[withheld by a guardrail]"


@dataclass(frozen=True)
class PendingInput:
    """User input to one run that has not reached its agent yet."""

    run: Run
    entries: Sequence[TranscriptEntry]
    answers: Sequence[Surface]
    titled_session: Session | None
    """The session whose title quotes this run's input."""

    @property
    def content(self) -> list[Json]:
        said = texts.content_texts([entry.message.content for entry in self.entries])
        if page := self._page:
            said += [text for entry in page.context for text in (entry.description, entry.value)]
            said += [page.props] if page.props else []
        return [*said, *(_answer_values(answer.response or {}) for answer in self.answers)]

    @property
    def _page(self) -> PageInput | None:
        """The page's input is screened once, with the message that it came with."""
        return self.run.turn.page if any(not entry.segment for entry in self.entries) else None

    def redact(self, changes: Mapping[str, str]) -> None:
        for entry in self.entries if changes else ():
            self._replace_content(
                entry, texts.replace_content_texts(entry.message.content, changes)
            )
        for answer in self.answers if changes else ():
            answer.response = texts.replace_texts(answer.response, changes)
        if changes and (page := self._page):
            transitions.set_page(self.run, _redacted_page(page, changes))

    def withhold(self) -> None:
        if self._page:
            transitions.set_page(self.run, None)
        for entry in self.entries:
            self._replace_content(entry, WITHHELD)
        for answer in self.answers:
            answer.response = None

    def _replace_content(self, entry: TranscriptEntry, content: Json) -> None:
        if content != entry.message.content:
            replace_content(self.run, entry, content)
            if self.titled_session and self.titled_session.title and entry.segment == 0:
                self.titled_session.title = title_of(self.run)


def guardrails_on(stage: Stage, run: Run, snapshot: PolicySnapshot) -> list[Guardrail]:
    """Returns the guardrails for a stage. A single-call run has no input or output to check."""
    return [] if run.protocol is Protocol.CALL else guardrails_covering(snapshot, stage, run.chain)


def has_new_input(run: Run) -> bool:
    return run.turn.screened_before <= run.turn.segment and bool(
        run.turn.asked_questions or not run.turn.segment
    )


async def withhold_unscreened(tx: Tx, run: Run, snapshot: PolicySnapshot) -> None:
    """Withholds the input of a run that ends before guardrails have checked it."""
    if all(each.spec.action == "log" for each in guardrails_on(Stage.INPUT, run, snapshot)):
        return
    if run.status is RunStatus.QUEUED:  # its input is not in the transcript yet
        transitions.replace_input(run, WITHHELD)
        transitions.set_page(run, None)
    for each in await find_unscreened(tx, run):
        if each.run is run:
            each.withhold()
    transitions.mark_screened(run)


async def find_unscreened(tx: Tx, run: Run) -> list[PendingInput]:
    """Returns the session's unchecked input, including any left by an earlier cancelled run."""
    entry = TranscriptEntry
    query = (
        select(Run, entry)
        .join(entry, entry.run_id == Run.id)
        .where(entry.tenant_id == run.tenant_id, entry.session_id == run.session_id)
        .join(Run.turn)
        .where(entry.segment >= Turn.screened_before)
        .order_by(entry.run_number, entry.seq)
    )
    said: dict[Run, list[TranscriptEntry]] = {}
    for its_run, each in await tx.execute(query):
        if each.message.role == "user" and (not each.segment or each.part != Part.MESSAGES):
            said.setdefault(its_run, []).append(each)
    inputs = []
    for its_run, entries in said.items():
        asked = select(Surface).filter_by(
            run_id=its_run.id, segment=its_run.turn.segment, kind=Kind.AGENT
        )
        answers = list(await tx.scalars(asked)) if its_run.turn.asked_questions else []
        is_first = its_run.number == 1
        titled_session = (
            await tx.get(Session, (run.tenant_id, run.session_id)) if is_first else None
        )
        inputs.append(PendingInput(its_run, entries, answers, titled_session))
    return inputs


def replace_content(run: Run, entry: TranscriptEntry, content: Json) -> None:
    if content != entry.message.content:
        entry.message = entry.message.model_copy(update={"content": content})
        if entry.segment == 0:
            transitions.replace_input(run, content)


def _redacted_page(page: PageInput, changes: Mapping[str, str]) -> PageInput:
    context = [
        ContextEntry(
            description=changes.get(entry.description, entry.description),
            value=changes.get(entry.value, entry.value),
        )
        for entry in page.context
    ]
    return PageInput(context=context, props=texts.replace_texts(page.props, changes))


def _answer_values(response: JsonObject) -> list[Json]:
    """Returns every value but those we added, since the agent receives the answer verbatim."""
    ours = ("respondedBy", "respondedAt")
    return [value for key, value in response.items() if value and key not in ours]
