"""Reads the timeline of a session that a caller of `/api/calls` named.

Its calls are separate runs that overlap. So each decision reads the runs that are new since the
last one, and those that were still open then.
"""

from collections.abc import Sequence

from orchestrator.domain.runs import Protocol
from orchestrator.engine.calls.tables import Call, CallerSessionRun
from orchestrator.engine.gateway.provenance import queries
from orchestrator.engine.gateway.provenance.queries import RunRow
from orchestrator.engine.gateway.provenance.sessions import (
    Progress,
    TimelineCache,
    catch_up,
    next_segment_of,
)
from orchestrator.engine.gateway.provenance.timeline import Timeline
from orchestrator.engine.runs.tables import Run
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.infra.db.database import Tx


class CallerTimelineCache(TimelineCache):
    async def read(
        self, tx: Tx, snapshot: PolicySnapshot, run: Run, call: Call
    ) -> tuple[Timeline, int]:
        erasures = self._erasures
        session = (await tx.get_one(CallerSessionRun, run.root_run_id)).session
        trusts_user = snapshot.agents[run.chain[0]].spec.trust_user_message
        key = session, f"trusts the user: {trusts_user}"
        known, _ = self._sessions.get(key, (Progress(), 0))
        if not known.follows(snapshot):
            known = Progress()
        after = known.number
        runs, numbers, position = await queries.caller_session_runs(
            tx, session, after, [run.root_run_id, *known.next_segment], call
        )
        calls = [each for each in runs if each.protocol is not Protocol.RECORD]
        last = max([after, *numbers])
        were_deleted = sum(number > after for number in numbers) < last - after
        if were_deleted or any(each.erased for each in calls):
            known.timeline.add_gap(0)
        if trusts_user:
            await _add_user_messages(tx, known.timeline, runs)
        await catch_up(tx, snapshot, known, calls, call)
        if last >= known.number:  # Another decision may have gone further meanwhile.
            open_trees = {each.root_id for each in calls if not each.has_ended}
            known.number = last
            known.next_segment = {
                each.id: next_segment_of(each, call) for each in calls if each.root_id in open_trees
            }
        if erasures == self._erasures:
            self._keep(key, known)
        return known.timeline, position


CACHE = CallerTimelineCache()


async def _add_user_messages(tx: Tx, timeline: Timeline, runs: Sequence[RunRow]) -> None:
    if records := [(each.id, 0, 1) for each in runs if each.protocol is Protocol.RECORD]:
        for row in await queries.messages(tx, records):
            timeline.add_user_text(row.seq, row.message.text)
