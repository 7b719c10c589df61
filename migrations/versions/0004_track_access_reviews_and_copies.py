"""Track who may use an agent, its unreviewed addresses, a release's grants and copies of runs"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_UNREVIEWED = "unreviewedAddresses"
_JSON_COLUMNS = ("spec", "case", "requested_change")


def upgrade() -> None:
    op.add_column("agents", sa.Column("audience", sa.ARRAY(sa.Text()), nullable=True))
    op.add_column("evaluation_cases", sa.Column("from_run", sa.Text(), nullable=True))
    op.add_column(
        "releases", sa.Column("provisions", sa.JSON(), nullable=False, server_default="[]")
    )
    op.alter_column("releases", "provisions", server_default=None)
    _link_cases_to_their_runs()
    _mark_developers_addresses()


def _rows(query: str, **values: Any) -> list[Any]:
    typed = sa.text(query).columns(**dict.fromkeys(_JSON_COLUMNS, sa.JSON))
    return list(op.get_bind().execute(typed, values))


def _update(table: str, key: dict[str, Any], **values: Any) -> None:
    columns = (sa.column(name, sa.JSON if name in _JSON_COLUMNS else None) for name in key | values)
    statement = sa.table(table, *columns).update().filter_by(**key).values(**values)
    op.get_bind().execute(statement)


def _link_cases_to_their_runs() -> None:
    """A case made from a run has that run's id. A release's contract check has only its input."""
    datasets = _rows("select tenant_id, id, spec from datasets")
    copies = _rows("""
        select tenant_id, dataset_id, evaluation_id, number, run_id, "case"
        from evaluation_cases join evaluations on id = evaluation_id
    """)
    cases = [(row.tenant_id, case) for row in datasets for case in row.spec["cases"]]
    cases += [(row.tenant_id, row.case) for row in copies]
    runs = "select distinct tenant_id, run_id from audit_events"
    found = _rows(
        f"{runs} where run_id = any(cast(:ids as text[]))",
        ids=list({case.get("id") for _, case in cases}),
    )
    known = {(row.tenant_id, row.run_id) for row in found}
    by_input = {}
    for tenant_id, case in cases:
        if (tenant_id, case.get("id")) in known:
            case["fromRun"] = by_input[tenant_id, repr(case["input"])] = case["id"]
    for row in datasets:
        _update("datasets", {"tenant_id": row.tenant_id, "id": row.id}, spec=row.spec)
    for row in copies:
        source = row.case.get("fromRun")
        if row.dataset_id is None:
            source = by_input.get((row.tenant_id, repr(row.case["input"])))
        if source:
            key = {"evaluation_id": row.evaluation_id, "number": row.number}
            _update("evaluation_cases", key, case=row.case | {"fromRun": source}, from_run=source)
            _update("runs", {"id": row.run_id}, input_id=source)


def _mark_developers_addresses() -> None:
    """An agent with a grant is left alone: an administrator has seen where it lives."""
    versions = defaultdict(list)
    for row in _rows("""
        select v.tenant_id, agent_id, version, v.spec, 'role:admin' = any(labels) as by_admin
        from agent_versions v left join users u on (u.tenant_id, u.id) = (v.tenant_id, created_by)
        order by version
    """):
        versions[row.tenant_id, row.agent_id].append(row)
    for agent in _rows("""
        select tenant_id, id, spec, requested_change from agents a where not exists (
            select from grants g
            where (g.tenant_id, g.agent_id, g.status) = (a.tenant_id, a.id, 'active')
        )
    """):
        seen: set[str] = set()
        unreviewed: set[str] = set()
        for version in versions[agent.tenant_id, agent.id]:
            unreviewed |= set() if version.by_admin else _urls(version.spec) - seen
            unreviewed -= set(version.spec.get("keyAddresses", ()))
            seen |= _urls(version.spec)
        for version in versions[agent.tenant_id, agent.id]:
            if urls := sorted(unreviewed & _urls(version.spec)):
                key = {
                    name: getattr(version, name) for name in ("tenant_id", "agent_id", "version")
                }
                _update("agent_versions", key, spec=version.spec | {_UNREVIEWED: urls})
        if urls := sorted(unreviewed & _urls(agent.spec)):
            _update(
                "agents",
                {"tenant_id": agent.tenant_id, "id": agent.id},
                spec=agent.spec | {_UNREVIEWED: urls},
                requested_change=(agent.requested_change or {}) | {_UNREVIEWED: []},
            )


def _urls(spec: dict[str, Any]) -> set[str]:
    urls = (spec.get("agUiUrl"), spec.get("a2aUrl"), *_base_urls(spec.get("manifest")))
    return {url for url in urls if isinstance(url, str)}


def _base_urls(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        yield value.get("baseUrl")
        value = list(value.values())
    for inner in value if isinstance(value, list) else ():
        yield from _base_urls(inner)
