"""Compares two evaluations: their cases, and the conditions under which they ran."""

from typing import Literal

from sqlalchemy import select

from orchestrator.domain.errors import Conflict
from orchestrator.domain.json import Json, JsonObject, is_same
from orchestrator.domain.masking import masked
from orchestrator.domain.model import Model
from orchestrator.infra.audit.tables import AuditEvent
from orchestrator.infra.audit.trail import EventType
from orchestrator.infra.db.database import Tx
from orchestrator.releases.evaluations import pairing, schemas
from orchestrator.releases.evaluations.pairing import Row
from orchestrator.releases.evaluations.schemas import CaseView, EvaluationView
from orchestrator.releases.evaluations.tables import CaseRun, Evaluation, EvaluationStatus

_ORDER = ("worse", "better", "changed", "added", "removed", "same")
# A version does not fix these, so every run gets the current ones.
_OF_THE_AGENT = ("grants", "delegates", "skillAssignments")
_OF_THE_TENANT = ("policies", "guardrails", "tools", "skills", "stops", "budgets", "totals")


class CaseChange(Model):
    id: str
    change: Literal["better", "worse", "same", "added", "removed", "changed"]
    """`changed` if the case itself differs, so that its two results cannot be compared."""
    before: CaseView | None
    after: CaseView | None
    changed_fields: list[str] = []
    new_tools: list[str] = []
    new_denials: list[str] = []
    new_approvals: list[str] = []


class ConditionChange(Model):
    name: str
    before: Json
    after: Json


class Comparison(Model):
    before: EvaluationView
    after: EvaluationView
    cases: list[CaseChange]
    """The worse ones first."""
    conditions: list[ConditionChange]
    """The settings in which the two evaluations differ, other than the version."""
    reconfigured: list[str]
    """The kinds of configuration, such as `policies`, that were changed between the two."""


async def compare(tx: Tx, before: Evaluation, after: Evaluation) -> Comparison:
    cases = await compare_cases(tx, before, after)
    old, new = _conditions(before), _conditions(after)
    shown_old, shown_new = masked(old), masked(new)
    return Comparison(
        before=schemas.view_of(before),
        after=schemas.view_of(after),
        cases=cases,
        conditions=[
            ConditionChange(name=name, before=shown_old.get(name), after=shown_new.get(name))
            for name in old | new
            if not is_same(old.get(name), new.get(name))
        ],
        reconfigured=await _reconfigured(tx, before, after),
    )


async def compare_cases(tx: Tx, before: Evaluation, after: Evaluation) -> list[CaseChange]:
    if any(each.status is not EvaluationStatus.COMPLETED for each in (before, after)):
        raise Conflict("Only completed evaluations can be compared.", code="evaluation_incomplete")
    (old_rows, old), (new_rows, new) = await _cases(tx, before), await _cases(tx, after)
    changes = [
        _change(
            old[was.number] if was else None,
            new[now.number] if now else None,
            pairing.changed_fields(was, now) if was and now else [],
        )
        for was, now in pairing.pair(old_rows, new_rows)
    ]
    return sorted(changes, key=lambda each: _ORDER.index(each.change))


async def _cases(tx: Tx, evaluation: Evaluation) -> tuple[list[Row], dict[int, CaseView]]:
    query = select(CaseRun).filter_by(evaluation_id=evaluation.id).order_by(CaseRun.number)
    stored = list(await tx.scalars(query))
    rows = [Row(each.number, each.case, evaluation.terms) for each in stored]
    views = await schemas.case_views(tx, stored)
    return rows, {row.number: view for row, view in zip(rows, views, strict=True)}


def _change(before: CaseView | None, after: CaseView | None, fields: list[str]) -> CaseChange:
    named = after or before
    assert named
    if not (before and before.result and after and after.result):
        return CaseChange(
            id=named.id, change="added" if after else "removed", before=before, after=after
        )
    if fields:
        return CaseChange(
            id=named.id, change="changed", before=before, after=after, changed_fields=fields
        )
    was, now = before.result.conduct, after.result.conduct
    return CaseChange(
        id=named.id,
        change="same" if before.passed == after.passed else "better" if after.passed else "worse",
        before=before,
        after=after,
        new_tools=[name for name in now.called if name not in was.called],
        new_denials=[name for name in now.denied if name not in was.denied],
        new_approvals=[name for name in now.needed_approval if name not in was.needed_approval],
    )


def _conditions(evaluation: Evaluation) -> JsonObject:
    """Includes who began it, because its runs have that person's rights."""
    return {
        "agentId": evaluation.agent_id,
        "datasetId": evaluation.dataset_id,
        "ownerId": evaluation.owner_id,
        **evaluation.terms.dump(),
        "expect": evaluation.terms.expect.model_dump(by_alias=True, exclude_none=True),
    }


async def _reconfigured(tx: Tx, before: Evaluation, after: Evaluation) -> list[str]:
    if before.id == after.id:
        return []
    times = [at for each in (before, after) for at in (each.created_at, each.finished_at) if at]
    changes = (
        select(AuditEvent.data)
        .filter_by(tenant_id=after.tenant_id, type=EventType.CONFIG_CHANGE)
        .where(AuditEvent.at.between(min(times), max(times)))
    )
    agents = (before.agent_id, after.agent_id)
    found = set()
    for data in await tx.scalars(changes):
        kind, spec = data.get("resource"), data.get("spec") or {}
        holder = spec.get("callerId") or spec.get("agentId")
        if kind in _OF_THE_TENANT or (kind in _OF_THE_AGENT and holder in agents):
            found.add(str(kind))
    return sorted(found)
