"""Keep totals"""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.create_table(
        "totals",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.Column("series", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("owner_id", sa.Text(), nullable=False),
        sa.Column(
            "status",
            sa.Enum("active", "requested", name="status", native_enum=False, length=32),
            nullable=False,
        ),
        sa.Column("requested_change", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("secrets", sa.LargeBinary(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("tenant_id", "id", name=op.f("totals_pkey")),
        sa.UniqueConstraint("tenant_id", "key", name=op.f("totals_tenant_id_key_key")),
        sa.UniqueConstraint("tenant_id", "seq", name=op.f("totals_tenant_id_seq_key")),
    )
    op.create_table(
        "total_entries",
        sa.Column("call_id", sa.Text(), nullable=False),
        sa.Column("key", sa.LargeBinary(), nullable=False),
        sa.Column("amount", sa.Numeric(), nullable=False),
        sa.Column("series", sa.Text(), nullable=False),
        sa.Column("tool", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("running", sa.Numeric(), nullable=False),
        sa.Column("conversation", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("call_id", "key", "amount"),
    )
    op.create_index(None, "total_entries", ["key", "at", "call_id", "amount"])
    op.create_index(None, "total_entries", ["series", "at"])
    op.create_index(
        None, "total_entries", ["conversation"], postgresql_where="conversation is not null"
    )
    op.add_column(
        "calls", sa.Column("unsent_attempts", sa.BigInteger(), nullable=False, server_default="0")
    )
    op.alter_column("calls", "unsent_attempts", server_default=None)
