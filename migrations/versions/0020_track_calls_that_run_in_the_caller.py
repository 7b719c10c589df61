"""Track calls that run in the caller"""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"


def _of_a_run() -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        ["run_id"], ["runs.id"], ondelete="CASCADE", deferrable=True, initially="DEFERRED"
    )


def upgrade() -> None:
    for name in ("runs_in_caller", "in_caller_session"):
        op.add_column("runs", sa.Column(name, sa.Boolean(), nullable=False, server_default="false"))
        op.alter_column("runs", name, server_default=None)
    op.create_table(
        "caller_calls",
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("key_id", sa.Text(), nullable=False),
        sa.Column("idempotency_key", sa.Text(), nullable=False),
        sa.Column("request_digest", sa.Text(), nullable=False),
        sa.Column("place_digest", sa.Text(), nullable=False),
        sa.Column("tool_name", sa.Text(), nullable=False),
        sa.Column("working_directory", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("workspace", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("is_hook", sa.Boolean(), nullable=False),
        sa.Column("open_digest", sa.Text(), nullable=True),
        sa.Column("has_workflow", sa.Boolean(), nullable=False),
        sa.Column("collect_by", sa.DateTime(timezone=True), nullable=True),
        sa.Column("report_by", sa.DateTime(timezone=True), nullable=True),
        sa.Column("admitted_under", sa.BigInteger(), nullable=True),
        sa.Column("reported", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("run_id"),
        sa.UniqueConstraint("idempotency_key"),
        _of_a_run(),
    )
    op.create_index(
        None, "caller_calls", ["open_digest"], postgresql_where="open_digest is not null"
    )
    op.create_table(
        "caller_session_runs",
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("session", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("message_digest", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("run_id"),
        sa.UniqueConstraint("session", "number"),
        sa.UniqueConstraint("message_digest"),
        _of_a_run(),
    )
