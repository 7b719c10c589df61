"""Add artifacts"""

import sqlalchemy as sa
from alembic import op

revision = "0037"
down_revision = "0036"


def upgrade() -> None:
    op.create_table(
        "artifacts",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("owner_id", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=True),
        sa.Column("root_run_id", sa.Text(), nullable=True),
        sa.Column("purpose", _enum("purpose", "input", "output", "tool_result"), nullable=False),
        sa.Column("status", _enum("status", "writing", "ready", "deleted"), nullable=False),
        sa.Column("store", sa.Text(), nullable=False),
        sa.Column("media_type", sa.Text(), nullable=False),
        sa.Column("filename", sa.Text(), nullable=True),
        sa.Column("size_bytes", sa.BigInteger(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("purge_at", sa.DateTime(timezone=True), nullable=True),
    )
    for columns in (["seq"], ["owner_id", "seq"], ["user_id", "purpose"]):
        name = f"artifacts_tenant_id_{'_'.join(columns)}_idx"
        op.create_index(name, "artifacts", ["tenant_id", *columns])
    for column in ("root_run_id", "purge_at"):
        name = f"artifacts_{column}_idx"
        op.create_index(name, "artifacts", [column], postgresql_where=f"{column} is not null")
    op.create_table(
        "artifact_blocks",
        sa.Column("artifact_id", sa.Text(), _belongs_to("artifacts.id"), primary_key=True),
        sa.Column("position", sa.BigInteger(), primary_key=True),
        sa.Column("data", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "artifact_uses",
        sa.Column("run_id", sa.Text(), _belongs_to("runs.id"), primary_key=True),
        sa.Column("artifact_id", sa.Text(), primary_key=True, index=True),
    )


def _enum(name: str, *values: str) -> sa.Enum:
    return sa.Enum(*values, name=name, native_enum=False, length=32)


def _belongs_to(column: str) -> sa.ForeignKey:
    return sa.ForeignKey(column, ondelete="CASCADE", deferrable=True, initially="DEFERRED")
