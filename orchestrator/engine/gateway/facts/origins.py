"""`context.untrustedArgs`, and where each untrusted value first appeared."""

import re

from orchestrator.domain.facts import UNTRUSTED_ARGS, Facts, Note
from orchestrator.domain.runs import Protocol
from orchestrator.engine.gateway.facts.query import FactQuery
from orchestrator.engine.gateway.provenance import caller_sessions, sessions
from orchestrator.engine.gateway.provenance.matching import Leaf, spelling
from orchestrator.engine.gateway.provenance.timeline import Appearance, Place, Timeline
from orchestrator.engine.runs.tables import Run
from orchestrator.governance.policy.validation import cedar_tool
from orchestrator.infra.db.database import Tx

_MAX_NOTES = 20
_IBAN = re.compile(r"[A-Z]{2}\d{2}(?: ?[A-Z\d]){11,30}")
_NOUNS = {"email": "email address", "url": "web address", "path": "path"}


async def read(tx: Tx, query: FactQuery) -> Facts:
    run, call = query.run, query.call
    if query.is_past and not (run and call):
        return Facts(unknown={UNTRUSTED_ARGS: "the call's session has been erased"})
    timeline, position = Timeline(), 0
    if run and call and (cache := await _cache_for(tx, run)):
        try:
            timeline, position = await cache.read(tx, query.snapshot, run, call)
        except sessions.UnusablePath as error:
            return Facts(unknown={UNTRUSTED_ARGS: str(error)})
    untrusted = {
        name: leaf
        for name, value in query.arguments.items()
        for leaf in timeline.untrusted_leaves(value, position)
    }
    # An amount or a subject is often untrusted too, and would bury the sentence that matters.
    named = query.snapshot.engine.compared_with(UNTRUSTED_ARGS, cedar_tool(query.tool))
    shown = [(name, leaf) for name, leaf in untrusted.items() if not named or name in named]
    notes = [
        Note(
            fact=UNTRUSTED_ARGS,
            argument=name,
            text=_sentence(_subject(query, name, leaf), timeline.first_appearance(leaf, position)),
        )
        for name, leaf in shown[:_MAX_NOTES]
    ]
    return Facts(untrusted_args=sorted(untrusted), notes=notes)


async def _cache_for(tx: Tx, run: Run) -> sessions.TimelineCache | None:
    """A key's call that names no session has no history and no user."""
    if (await tx.get_one(Run, run.root_run_id)).in_caller_session:
        return caller_sessions.CACHE
    return sessions.CACHE if run.parent_run_id or run.protocol is not Protocol.CALL else None


def _subject(query: FactQuery, name: str, leaf: Leaf) -> str:
    if noun := _NOUNS.get(query.tool.spec.argument_kinds.get(name, "")):
        return f"This {noun}"
    return "This account number" if _IBAN.fullmatch(spelling(leaf)) else f"The value of `{name}`"


def _sentence(subject: str, first: Appearance | None) -> str:
    if first is None:
        return f"{subject} came neither from the user nor from a trusted result."
    if first.place is Place.RESULT:
        return f"{subject} first appeared in the result of `{first.tool}`."
    # An approver's edit may have put it there, so this does not say who wrote it.
    return f"{subject} first appeared in the arguments of `{first.tool}`."
