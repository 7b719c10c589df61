"""Stop guessing that a manifest's tools are safe to repeat

Release 0.1.0 registered a manifest's GET tool as read-only, and a callback with `maxRetries` as
idempotent. Those marks are removed, unless a live manifest states them. The grants of such a GET
tool gain `write`, as an import would give it, so its calls go on without approval. A callback
keeps its `maxRetries` as a limit.
"""

import re
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def _table(name: str, *columns: str) -> sa.TableClause:
    return sa.table(name, *map(sa.column, ("tenant_id", *columns)), sa.column("spec", sa.JSON))


_AGENTS, _VERSIONS = _table("agents"), _table("agent_versions")
_TOOLS, _GRANTS = _table("tools", "id"), _table("grants", "id", "tool_id")


def upgrade() -> None:
    database = op.get_bind()
    guessed, stated, retries = set(), set(), {}
    for tenant_id, entry in _entries(_VERSIONS):
        if entry["kind"] == "http" and entry["method"] == "GET" and not entry.get("category"):
            guessed.add((tenant_id, entry["name"], "category"))
        if entry["kind"] == "callback" and entry.get("maxRetries") and not entry["idempotent"]:
            guessed.add((tenant_id, entry["name"], "idempotent"))
    for tenant_id, entry in _entries(_AGENTS):
        if re.fullmatch(r"read[ _-]?only", entry.get("category", ""), re.IGNORECASE):
            stated.add((tenant_id, entry["name"], "category"))
        if entry.get("maxRetries"):
            retries[tenant_id, entry["name"]] = entry["maxRetries"]
        if entry["idempotent"]:
            stated.add((tenant_id, entry["name"], "idempotent"))
    unfounded = guessed - stated

    for tool in database.execute(sa.select(_TOOLS)).all():
        spec = dict(tool.spec)
        if "http" not in spec:
            continue
        if (tool.tenant_id, spec["name"], "idempotent") in unfounded:
            spec["idempotent"] = False
        if limit := retries.get((tool.tenant_id, spec["name"])):
            spec["maxRetries"] = limit
        is_read_only = spec.get("category") == "read-only"
        if is_read_only and (tool.tenant_id, spec["name"], "category") in unfounded:
            del spec["category"]
            _add_write(tool)
        if spec != tool.spec:
            _save(_TOOLS, tool, spec)
    op.execute("update config_versions set version = version + 1")


def _entries(table: sa.TableClause) -> Iterator[tuple[str, dict[str, Any]]]:
    for row in op.get_bind().execute(sa.select(table)).all():
        for entry in _defined_in(row.spec.get("manifest")):
            yield row.tenant_id, entry


def _defined_in(node: dict[str, Any] | None) -> Iterator[dict[str, Any]]:
    if not node:
        return
    for entry in [*node.get("tools", ()), node.get("tool", {})]:
        if entry.get("kind") in ("http", "callback"):
            yield entry
    for step in [*node.get("steps", ()), *node.get("branches", ())]:
        yield from _defined_in(step.get("agent"))


def _add_write(tool: sa.Row[Any]) -> None:
    held = sa.select(_GRANTS).filter_by(tenant_id=tool.tenant_id, tool_id=tool.id)
    for grant in op.get_bind().execute(held).all():
        if "execute" in (permissions := grant.spec["permissions"]):
            _save(_GRANTS, grant, grant.spec | {"permissions": sorted({*permissions, "write"})})


def _save(table: sa.TableClause, row: sa.Row[Any], spec: dict[str, Any]) -> None:
    change = sa.update(table).filter_by(tenant_id=row.tenant_id, id=row.id).values(spec=spec)
    op.get_bind().execute(change)
