"""Reads the totals that a call's statements name."""

from orchestrator.domain.clock import now
from orchestrator.domain.facts import Facts, Note, total_fact
from orchestrator.engine.calls.totals import subject_of
from orchestrator.engine.gateway.facts.query import FactQuery
from orchestrator.governance.totals import entries, sentences
from orchestrator.governance.totals.shares import Subject, Uncountable, as_fact
from orchestrator.infra.db.database import Tx


async def read(tx: Tx, query: FactQuery) -> Facts:
    facts = Facts()
    for name in query.totals:
        try:
            facts = facts.merged(await _read_one(tx, query, name))
        except Uncountable as cause:
            facts = facts.merged(Facts(unknown={total_fact(name): str(cause)}))
    return facts


async def _read_one(tx: Tx, query: FactQuery, name: str) -> Facts:
    if (total := query.snapshot.total_rows.get(name)) is None:
        raise Uncountable("there is no such total")
    spec, subject = total.spec, _subject(query)
    if query.is_past and spec.window_seconds and query.at < now() - entries.HISTORY:
        raise Uncountable(f"its past values are kept for only {entries.HISTORY.days} days")
    value, _ = await entries.read(tx, total, subject, as_of=query.at if query.is_past else None)
    note = Note(fact=total_fact(name), text=sentences.describe(spec, subject.tool, value))
    return Facts(totals={name: as_fact(spec, value)}, notes=[note])


def _subject(query: FactQuery) -> Subject:
    if query.run and query.call:
        return subject_of(query.run, query.call)
    if query.is_past:
        raise Uncountable("the call has been erased")
    caller = query.caller
    owner_id = caller.account_id or caller.user_id
    return Subject(query.tool.key, query.arguments, owner_id, caller.user_id, caller.chain)
