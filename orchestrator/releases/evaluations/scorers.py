"""The scorers that need no model.

A score's detail says what was expected, and never quotes the reply.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import select

from orchestrator.domain.json import Json, as_text, parse
from orchestrator.domain.json_schema import Schema
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.runs import queries
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Tx
from orchestrator.infra.resources.resource import plain_name
from orchestrator.registry.tools.tables import APPROVE_STEP
from orchestrator.releases.evaluations.cases import Case, Expectations, compile_pattern
from orchestrator.releases.evaluations.tables import Conduct, Score, Terms


@dataclass(frozen=True)
class Observed:
    reply: str
    conduct: Conduct
    cost_usd: float | None
    seconds: float


def expectations_of(case: Case, terms: Terms) -> Expectations:
    own = {name: getattr(case, name) for name in Expectations.model_fields}
    return terms.expect.model_copy(update={k: v for k, v in own.items() if v is not None})


def scores(case: Case, terms: Terms, observed: Observed) -> Iterator[Score]:
    wanted, reply = expectations_of(case, terms), observed.reply
    parts = list(wanted.contains or ())
    if case.expected is not None and terms.match == "contains":
        parts.append(as_text(case.expected))
    if case.expected is not None and terms.match == "exact":
        same = _is_same(case.expected, reply)
        yield _score("exact", None if same else f"Expected {as_text(case.expected)[:300]!r}.")
    if parts:
        lacking = [part[:100] for part in parts if part.casefold() not in reply.casefold()]
        yield _score("contains", _listing("The reply lacks", lacking))
    if wanted.pattern:
        found = compile_pattern(wanted.pattern).search(reply)
        yield _score("pattern", None if found else f"Nothing matches {wanted.pattern[:300]!r}.")
    if wanted.output_schema is not None:
        yield _score("schema", _schema_error(Schema(wanted.output_schema), reply))
    if wanted.tools_called:
        allowed = set(observed.conduct.called) - set(observed.conduct.denied)
        lacking = [name for name in wanted.tools_called if not _is_among(name, allowed)]
        fault = _listing("It did not call, or was denied,", lacking)
        instead = _listing(" It called", sorted(allowed)) or ""
        yield _score("tools_called", fault and fault + instead)
    if wanted.tools_not_called:
        tried = [
            name for name in wanted.tools_not_called if _is_among(name, observed.conduct.called)
        ]
        yield _score("tools_not_called", _listing("It asked for", tried))
    if wanted.max_cost_usd is not None:
        yield _score("cost", _cost_error(observed.cost_usd, wanted.max_cost_usd))
    if wanted.max_seconds is not None:
        slow = f"It took {observed.seconds:.2f} s, over {wanted.max_seconds:g}."
        yield _score("time", slow if observed.seconds > wanted.max_seconds else None)


def _is_among(tool: str, called: Iterable[str]) -> bool:
    """Agents call `orders.refund` as `orders_refund`."""
    return plain_name(tool) in map(plain_name, called)


def _score(scorer: str, fault: str | None) -> Score:
    return Score(scorer=scorer, passed=fault is None, detail=fault)


def _listing(what: str, names: list[str]) -> str | None:
    return f"{what} {', '.join(map(repr, names))}." if names else None


def _is_same(expected: Json, reply: str) -> bool:
    """Compares objects and lists as JSON values, ignoring whitespace and key order."""
    written = as_text(expected).strip()
    with suppress(ValueError):
        if isinstance(value := parse(written), dict | list):
            return bool(value == parse(reply))
    return written == reply.strip()


def _schema_error(schema: Schema, reply: str) -> str | None:
    try:
        return schema.complaint_about(parse(reply))
    except ValueError:
        return "The reply is not JSON."


def _cost_error(cost: float | None, most: float) -> str | None:
    if cost is None:
        return "Its cost is unknown: the agent reports no tokens, or their model has no price."
    return f"It cost ${cost:g}, over ${most:g}." if cost > most else None


async def conduct_of(tx: Tx, run: Run) -> Conduct:
    """Summarises the tool calls that a run and its descendants requested."""
    query = select(Call.tool_name, Call.verdict).join(Run, Run.id == Call.run_id)
    calls = (await tx.execute(query.where(queries.in_subtree(run)).distinct())).all()
    return Conduct(
        called=sorted({name for name, _ in calls} - {APPROVE_STEP}),
        denied=sorted(name for name, verdict in calls if verdict == "deny"),
        needed_approval=sorted(name for name, verdict in calls if verdict == "ask"),
    )
