"""Split the rows of runs and calls"""

from alembic import op

revision = "0010"
down_revision = "0009"

_TURN = (
    "state? segment declared_calls asked_questions awaits_children open_own_calls attempt "
    "attempt_began_at? faults outage? draft_after? screened_before review_id? worked_seconds "
    "calls_seconds"
)
_FLOW = "assignment is not null or earlier is not null or progress is not null"
_GUARDRAILS = "clearance is not null or held is not null or screens_result"

# Each new table, its columns, and the rows that need it. A column is `old` or `old>new`, and
# ends in `?` if it may be null.
_FROM_RUNS = (
    ("turns", _TURN, "true"),
    (
        "flow_runs",
        "assignment? earlier? progress? step_covers_writes",
        f"{_FLOW} or step_covers_writes",
    ),
    ("release_runs", "reports_to rehearsal?", "reports_to is not null"),
    ("run_client_tools", "client_tools>tools", "client_tools::text <> '[]'"),
    (
        "run_retention",
        "retention>policy? erase_at?",
        "retention is not null or erase_at is not null",
    ),
    ("run_idempotency_keys", "idempotency_key>key request_digest?", "idempotency_key is not null"),
    ("held_segments", "held>content", "held is not null"),
)
_FROM_CALLS = (
    ("call_edits", "edited_by>editor_id edited_under>approval_policies", "edited_by is not null"),
    ("call_elicitations", "continuation?", "continuation is not null"),
    ("call_guardrails", "clearance? screens_result held?", _GUARDRAILS),
    ("call_results", "result", "result is not null"),
)


def upgrade() -> None:
    op.execute("alter table calls add has_optional_rows boolean not null default false")
    op.execute("alter table calls alter has_optional_rows drop default")
    op.execute(
        "update calls set has_optional_rows = true "
        f"where edited_by is not null or continuation is not null or {_GUARDRAILS}"
    )
    # A table cannot be altered while checks of its deferred keys are pending.
    op.execute("set constraints all immediate")
    for table, columns, condition in _FROM_RUNS:
        _move("runs", "run_id", table, columns.split(), condition)
    for table, columns, condition in _FROM_CALLS:
        _move("calls", "call_id", table, columns.split(), condition)
    op.execute("set constraints all deferred")
    op.create_unique_constraint("run_idempotency_keys_key_key", "run_idempotency_keys", ["key"])
    op.create_index(
        "run_retention_erase_at_idx",
        "run_retention",
        ["erase_at"],
        postgresql_where="erase_at is not null",
    )


def _move(source: str, key: str, table: str, columns: list[str], condition: str) -> None:
    names = [column.rstrip("?").split(">") for column in columns]
    selected = ", ".join(f"{name[0]} as {name[-1]}" for name in names)
    op.execute(
        f"create table {table} as select id as {key}, {selected} from {source} where {condition}"
    )
    op.create_primary_key(f"{table}_pkey", table, [key])
    op.create_foreign_key(
        f"{table}_{key}_fkey",
        table,
        source,
        [key],
        ["id"],
        ondelete="CASCADE",
        deferrable=True,
        initially="DEFERRED",
    )
    for column, name in zip(columns, names, strict=True):
        op.alter_column(table, name[-1], nullable=column.endswith("?"))
        op.drop_column(source, name[0])
