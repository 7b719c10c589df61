"""Finds which case of one evaluation is which case of another, whatever their order."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

from orchestrator.domain.json import JsonObject, digest
from orchestrator.releases.evaluations.cases import ERASED_INPUT, Case
from orchestrator.releases.evaluations.scorers import expectations_of
from orchestrator.releases.evaluations.tables import Terms


@dataclass(frozen=True)
class Row:
    """A case as one evaluation ran it."""

    number: int
    case: Case
    terms: Terms

    @property
    def id(self) -> str:
        return self.case.id or str(self.number)

    @property
    def own_id(self) -> str | None:
        """None for a row number, which another case takes over when a row is inserted."""
        return None if self.id == str(self.number) else self.id

    @cached_property
    def definition(self) -> JsonObject:
        """What the case asks and checks, including what it takes from its dataset."""
        case, terms = self.case, self.terms
        checks = expectations_of(case, terms)
        match = None if case.expected is None else terms.match
        judge = terms.judge_model if checks.judge or match == "judge" else None
        own = {k: v for k, v in case.dump().items() if k not in ("id", "fromRun")}
        return {
            **own,
            **checks.dump(),
            "toolResults": terms.tool_results | case.tool_results,
            "match": match,
            "judgeModel": judge and judge.dump(),
        }

    @cached_property
    def digests(self) -> dict[str, str]:
        return {name: digest(value) for name, value in self.definition.items() if value is not None}


Pair = tuple[Row | None, Row | None]


def _input(row: Row) -> str | None:
    return None if row.case.input == ERASED_INPUT else row.digests["input"]


def _content(row: Row) -> Hashable:
    return _input(row) and frozenset(row.digests.items())


# The surest evidence comes first. Each key pairs only the rows that are still alone.
_KEYS: tuple[Callable[[Row], Hashable], ...] = (
    lambda row: row.own_id,
    lambda row: _input(row) and (row.id, _content(row)),
    _content,
    _input,
)


def pair(before: Sequence[Row], after: Sequence[Row]) -> list[Pair]:
    """Lists the later rows in order, each with its earlier self, and then the removed ones."""
    alone = {row.number: row for row in before}
    earlier: dict[int, Row] = {}
    for key_of in _KEYS:
        waiting: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for row in alone.values():
            if (key := key_of(row)) is not None:
                waiting[key].append(row.number)
        for row in after:
            if row.number not in earlier and (alike := waiting.get(key_of(row))):
                earlier[row.number] = alone.pop(alike.popleft())
    pairs: list[Pair] = [(earlier.get(row.number), row) for row in after]
    return [*pairs, *((row, None) for row in alone.values())]


def changed_fields(before: Row, after: Row) -> list[str]:
    old, new = before.digests, after.digests
    return [name for name in old | new if old.get(name) != new.get(name)]
