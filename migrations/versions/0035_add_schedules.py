"""Add schedules"""

import sqlalchemy as sa
from alembic import op

revision = "0035"
down_revision = "0034"


def upgrade() -> None:
    status = sa.Enum("active", "requested", name="status", native_enum=False, length=32)
    op.create_table(
        "schedules",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.Column("agent_id", sa.Text(), nullable=False),
        sa.Column("every_seconds", sa.BigInteger(), nullable=True),
        sa.Column("next_at", sa.DateTime(timezone=True), nullable=True, index=True),
        sa.Column("handled_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("last_run_id", sa.Text(), nullable=True),
        sa.Column("last_run_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("last_skip", sa.JSON(), nullable=True),
        sa.Column("stopped_because", sa.Text(), nullable=True),
        sa.Column("is_personal", sa.Boolean(), nullable=False),
        sa.Column("is_erased", sa.Boolean(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("owner_id", sa.Text(), nullable=False),
        sa.Column("status", status, nullable=False),
        sa.Column("requested_change", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("secrets", sa.LargeBinary(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("tenant_id", "id"),
        sa.UniqueConstraint("tenant_id", "key"),
        sa.UniqueConstraint("tenant_id", "seq"),
        sa.ForeignKeyConstraint(["tenant_id", "agent_id"], ["agents.tenant_id", "agents.id"]),
    )
    op.create_index("schedules_tenant_id_owner_id_idx", "schedules", ["tenant_id", "owner_id"])
    op.add_column("runs", sa.Column("schedule_id", sa.Text(), nullable=True))
    op.create_index(
        "runs_tenant_id_schedule_id_seq_idx",
        "runs",
        ["tenant_id", "schedule_id", "seq"],
        postgresql_where="schedule_id is not null",
    )
    op.create_index(
        "runs_schedule_id_idx",
        "runs",
        ["schedule_id"],
        postgresql_where="schedule_id is not null and finished_at is null",
    )
