"""Reads a session's timeline from its runs, messages and calls, and keeps it for the next decision.

Nothing is stored for this, so a rule applies to all that a session did before the rule was written,
and origins are erased with the transcript.
"""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, TypeAlias

from orchestrator.domain import json, json_paths
from orchestrator.domain.json import Json
from orchestrator.domain.messages import Message
from orchestrator.domain.runs import Protocol
from orchestrator.engine.calls import large_results
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.gateway.provenance import queries
from orchestrator.engine.gateway.provenance.queries import CallRow, MessageRow, RunRow
from orchestrator.engine.gateway.provenance.timeline import Timeline
from orchestrator.engine.runs.history import ERASED_TOPIC
from orchestrator.engine.runs.tables import Part, Run
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.notifications import Notifications
from orchestrator.registry.tools.memory_tools import is_memory

_MAX_CHARACTERS = 32 * 2**20
_KEPT_SECONDS = 600
_ALL_SEGMENTS = 2**62
# The input of these is an agent's call through `/mcp`, or imported history.
_NOT_FROM_A_USER = (Protocol.CALL, Protocol.RECORD)

_Key: TypeAlias = tuple[str, str]


class UnusablePath(Exception):
    """A tool's `trustedResult` could not be evaluated."""


class _Trust(NamedTuple):
    parts: bool | list[str]
    since: datetime
    """Earlier results came from another tool that had the same name."""


def _trust_in(snapshot: PolicySnapshot, name: str) -> _Trust | None:
    """Returns which parts of the tool's results are trusted.

    Memory tools are never trusted, because they return what agents wrote, in any session.
    """
    tool = snapshot.tools.get(name)
    if tool is None or not tool.spec.trusted_result or is_memory(tool.spec):
        return None
    return _Trust(tool.spec.trusted_result, tool.created_at)


@dataclass
class Progress:
    """A timeline, and how far it has been read."""

    timeline: Timeline = field(default_factory=Timeline)
    trust: dict[str, _Trust | None] = field(default_factory=dict)
    """The setting by which each tool's results were read."""
    number: int = 0
    """The root run that was read last. All before it have ended, and are in the timeline."""
    root_seq: int | None = None
    next_segment: dict[str, int] = field(default_factory=dict)
    """Where to go on in each run of that root's tree."""

    def follows(self, snapshot: PolicySnapshot) -> bool:
        return all(_trust_in(snapshot, name) == trust for name, trust in self.trust.items())

    def advance(self, root: Run, runs: Sequence[RunRow], call: Call) -> None:
        if root.number >= self.number:  # Another decision may have gone further meanwhile.
            self.number, self.root_seq = root.number, root.seq
            self.next_segment = {
                run.id: max(self.next_segment.get(run.id, 0), next_segment_of(run, call))
                for run in runs
                if run.root_id == root.id
            }

    def is_intact(self, runs: Sequence[RunRow]) -> bool:
        """Erasing a session erases all its runs, so the one that was read last shows it."""
        return not self.number or any(r.seq == self.root_seq and not r.erased for r in runs)


class TimelineCache:
    """Caches sessions' timelines, and evicts the least recently read when it is full."""

    def __init__(self) -> None:
        self._sessions: OrderedDict[_Key, tuple[Progress, int]] = OrderedDict()
        self._characters = 0
        self._erasures = 0

    async def read(
        self, tx: Tx, snapshot: PolicySnapshot, run: Run, call: Call
    ) -> tuple[Timeline, int]:
        """Returns the timeline of the root run's session, and the call's position in it."""
        erasures = self._erasures
        root = await tx.get_one(Run, run.root_run_id)
        key = root.tenant_id, root.session_id
        known, _ = self._sessions.get(key, (Progress(), 0))
        if not known.follows(snapshot):
            known = Progress()
        runs, position = await queries.runs(tx, root, known.number, call)
        if not known.is_intact(runs):
            known = Progress()
            runs, position = await queries.runs(tx, root, 0, call)
        if known.number <= root.number:
            await catch_up(tx, snapshot, known, runs, call)
            known.advance(root, runs, call)
        if erasures == self._erasures:  # Otherwise it may hold what has just been erased.
            self._keep(key, known)
        return known.timeline, position

    async def forget_erased(self, notifications: Notifications) -> None:
        """Empties the cache at each erasure in any process, so that no copy stays in memory."""
        with notifications.subscribe(ERASED_TOPIC) as erasures:
            while True:
                await erasures.wait(_KEPT_SECONDS)
                self._erasures += 1
                self._sessions.clear()
                self._characters = 0

    def _keep(self, key: _Key, progress: Progress) -> None:
        size = progress.timeline.characters + 2000
        self._characters += size - self._sessions.pop(key, (None, 0))[1]
        self._sessions[key] = progress, size
        while self._characters > _MAX_CHARACTERS and len(self._sessions) > 1:
            self._characters -= self._sessions.popitem(last=False)[1][1]


CACHE = TimelineCache()


def next_segment_of(run: RunRow, call: Call) -> int:
    """A live run's last segment may still get results and edits, so it is read again."""
    if run.id == call.run_id:
        return call.segment
    return _ALL_SEGMENTS if run.has_ended else run.segment


async def catch_up(
    tx: Tx, snapshot: PolicySnapshot, known: Progress, runs: Sequence[RunRow], call: Call
) -> None:
    # Nothing from the call's own segment on came before the call.
    spans = [
        (run.id, first, end)
        for run in runs
        if (first := known.next_segment.get(run.id, 0))
        < (end := call.segment if run.id == call.run_id else _ALL_SEGMENTS)
    ]
    if not spans:
        return
    messages = await queries.messages(tx, spans)
    calls = {(c.run_id, c.segment, c.position): c for c in await queries.calls(tx, spans)}
    timeline = known.timeline
    for each in calls.values():
        timeline.add_arguments(each.declared_at, each.tool, each.arguments)
    roots = {run.id: run for run in runs if run.id == run.root_id}
    with_gaps = {run.root_id for run in runs if run.erased and run.id != run.root_id}
    for row in messages:
        message = row.message
        if row.run_id in roots and row.segment == 0 and message.role == "user":
            if row.run_id in with_gaps:
                timeline.add_gap(row.seq)
            if roots[row.run_id].protocol not in _NOT_FROM_A_USER:
                timeline.add_user_text(row.seq, *_texts(message))
        # These include calls that the agent ran itself, and imported ones.
        for declared in message.tool_calls or ():
            function = declared.function
            timeline.add_arguments(row.seq, function.name, _parsed(function.arguments))
        answered = calls.get((row.run_id, row.segment, row.position))
        if row.part == Part.RESULTS and answered and answered.declared_id == message.tool_call_id:
            trust = known.trust.setdefault(answered.tool, _trust_in(snapshot, answered.tool))
            _add_result(timeline, row, answered, trust)


def _add_result(timeline: Timeline, row: MessageRow, call: CallRow, trust: _Trust | None) -> None:
    metadata, texts = row.message.metadata or {}, _texts(row.message)
    if "editedArgs" in metadata:  # The first line is our notice of the edit.
        texts[0] = texts[0].partition("\n")[2]
    structured = metadata.get("structuredContent")
    parts: list[Json] = [*texts, structured]
    trusted: list[Json] = []
    is_the_tools_own = not (row.message.error or metadata.get("resultError") or call.was_lost)
    # A text that was moved before its tool became trusted may be cut in the middle of a value.
    is_whole = not large_results.lacks_text(row.message)
    if trust and is_the_tools_own and is_whole and call.created_at >= trust.since:
        trusted = trusted_parts(call.tool, trust.parts, parts)
    timeline.add_result(row.seq, call.tool, parts, trusted)


def trusted_parts(tool: str, trusted_result: bool | list[str], parts: list[Json]) -> list[Json]:
    """`parts` holds a result's texts, and then its structured result."""
    if not isinstance(trusted_result, list):
        return parts if trusted_result else []
    try:
        return [json_paths.select(trusted_result, parts[-1])] if trusted_result else []
    except ValueError:
        cause = f"the `trustedResult` of {tool!r} cannot be applied to its result"
        raise UnusablePath(cause) from None


def _texts(message: Message) -> list[str]:
    """Leaves out files."""
    if isinstance(message.content, list):
        return [part["text"] for part in message.content if part.get("type") == "text"]
    return [message.content or ""]


def _parsed(arguments: str) -> Json:
    try:
        return json.parse(arguments)
    except ValueError:
        return arguments
