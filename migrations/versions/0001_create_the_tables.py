"""Create the tables"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "agent_versions",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("agent_id", sa.Text(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.Column("secrets", sa.LargeBinary(), nullable=True),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint(
            "tenant_id", "agent_id", "version", name=op.f("agent_versions_pkey")
        ),
    )
    op.create_table(
        "agents",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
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
        sa.PrimaryKeyConstraint("tenant_id", "id", name=op.f("agents_pkey")),
        sa.UniqueConstraint("tenant_id", "key", name=op.f("agents_tenant_id_key_key")),
        sa.UniqueConstraint("tenant_id", "seq", name=op.f("agents_tenant_id_seq_key")),
    )
    op.create_table(
        "agui_exchanges",
        sa.Column("thread_key", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("answers_digest", sa.Text(), nullable=False),
        sa.Column("since", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("thread_key", "key", name=op.f("agui_exchanges_pkey")),
    )
    op.create_index(
        op.f("agui_exchanges_created_at_idx"), "agui_exchanges", ["created_at"], unique=False
    )
    op.create_table(
        "agui_threads",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("position", sa.JSON(), nullable=False),
        sa.Column("is_streaming", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("agui_threads_pkey")),
    )
    op.create_index(
        op.f("agui_threads_created_at_idx"), "agui_threads", ["created_at"], unique=False
    )
    op.create_index(
        op.f("agui_threads_tenant_id_session_id_idx"),
        "agui_threads",
        ["tenant_id", "session_id"],
        unique=False,
    )
    op.create_table(
        "approval_policies",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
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
        sa.PrimaryKeyConstraint("tenant_id", "id", name=op.f("approval_policies_pkey")),
        sa.UniqueConstraint("tenant_id", "key", name=op.f("approval_policies_tenant_id_key_key")),
        sa.UniqueConstraint("tenant_id", "seq", name=op.f("approval_policies_tenant_id_seq_key")),
    )
    op.create_table(
        "audit_arguments",
        sa.Column("event_id", sa.Text(), nullable=False),
        sa.Column("is_first", sa.Boolean(), nullable=False),
        sa.Column("salt", sa.Text(), nullable=False),
        sa.Column("arguments", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("event_id", name=op.f("audit_arguments_pkey")),
    )
    op.create_table(
        "audit_chain",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("event_id", sa.Text(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("sealed_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("tenant_id", "position", name=op.f("audit_chain_pkey")),
        sa.UniqueConstraint("event_id", name=op.f("audit_chain_event_id_key")),
    )
    op.create_table(
        "audit_checkpoints",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("latest_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("signature", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("tenant_id", "position", name=op.f("audit_checkpoints_pkey")),
    )
    op.create_index(
        op.f("audit_checkpoints_tenant_id_latest_at_position_idx"),
        "audit_checkpoints",
        ["tenant_id", "latest_at", "position"],
        unique=False,
    )
    op.create_table(
        "audit_events",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=True),
        sa.Column("root_run_id", sa.Text(), nullable=True),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("tool", sa.Text(), nullable=True),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("data", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("audit_events_pkey")),
    )
    op.create_index(
        op.f("audit_events_root_run_id_seq_idx"),
        "audit_events",
        ["root_run_id", "seq"],
        unique=False,
        postgresql_where="root_run_id is not null",
    )
    op.create_index(
        op.f("audit_events_run_id_seq_idx"),
        "audit_events",
        ["run_id", "seq"],
        unique=False,
        postgresql_where="run_id <> root_run_id",
    )
    op.create_index(
        op.f("audit_events_tenant_id_actor_seq_idx"),
        "audit_events",
        ["tenant_id", "actor", "seq"],
        unique=False,
    )
    op.create_index(
        op.f("audit_events_tenant_id_at_idx"), "audit_events", ["tenant_id", "at"], unique=False
    )
    op.create_index(
        op.f("audit_events_tenant_id_seq_idx"), "audit_events", ["tenant_id", "seq"], unique=False
    )
    op.create_index(
        op.f("audit_events_tenant_id_tool_seq_idx"),
        "audit_events",
        ["tenant_id", "tool", "seq"],
        unique=False,
        postgresql_where="tool is not null",
    )
    op.create_index(
        op.f("audit_events_tenant_id_type_seq_idx"),
        "audit_events",
        ["tenant_id", "type", "seq"],
        unique=False,
    )
    op.create_table(
        "audit_unsealed",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("event_id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("tenant_id", "seq", name=op.f("audit_unsealed_pkey")),
    )
    op.create_table(
        "budgets",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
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
        sa.PrimaryKeyConstraint("tenant_id", "id", name=op.f("budgets_pkey")),
        sa.UniqueConstraint("tenant_id", "key", name=op.f("budgets_tenant_id_key_key")),
        sa.UniqueConstraint("tenant_id", "seq", name=op.f("budgets_tenant_id_seq_key")),
    )
    op.create_table(
        "charges",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("payers", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("provider", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("input_tokens", sa.Numeric(precision=38, scale=0), nullable=False),
        sa.Column("output_tokens", sa.Numeric(precision=38, scale=0), nullable=False),
        sa.Column("total_tokens", sa.Numeric(precision=38, scale=0), nullable=False),
        sa.Column("unpriced_tokens", sa.Numeric(precision=38, scale=0), nullable=False),
        sa.Column(
            "known_cost_usd", sa.Numeric(precision=38, scale=10, asdecimal=False), nullable=False
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("charges_pkey")),
    )
    op.create_index(op.f("charges_tenant_id_idx"), "charges", ["tenant_id"], unique=False)
    op.create_table(
        "circuits",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("server", sa.Text(), nullable=False),
        sa.Column("failures", sa.BigInteger(), nullable=False),
        sa.Column("tried_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("tenant_id", "server", name=op.f("circuits_pkey")),
    )
    op.create_table(
        "config_versions",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("tenant_id", name=op.f("config_versions_pkey")),
    )
    op.create_table(
        "continuity",
        sa.Column("since", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("since", name=op.f("continuity_pkey")),
    )
    op.create_table(
        "daily_totals",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("payer", sa.Text(), nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("provider", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("input_tokens", sa.Numeric(precision=38, scale=0), nullable=False),
        sa.Column("output_tokens", sa.Numeric(precision=38, scale=0), nullable=False),
        sa.Column("total_tokens", sa.Numeric(precision=38, scale=0), nullable=False),
        sa.Column("unpriced_tokens", sa.Numeric(precision=38, scale=0), nullable=False),
        sa.Column(
            "known_cost_usd", sa.Numeric(precision=38, scale=10, asdecimal=False), nullable=False
        ),
        sa.PrimaryKeyConstraint(
            "tenant_id", "payer", "day", "provider", "model", name=op.f("daily_totals_pkey")
        ),
    )
    op.create_index(
        op.f("daily_totals_tenant_id_day_idx"), "daily_totals", ["tenant_id", "day"], unique=False
    )
    op.create_table(
        "guardrails",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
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
        sa.PrimaryKeyConstraint("tenant_id", "id", name=op.f("guardrails_pkey")),
        sa.UniqueConstraint("tenant_id", "key", name=op.f("guardrails_tenant_id_key_key")),
        sa.UniqueConstraint("tenant_id", "seq", name=op.f("guardrails_tenant_id_seq_key")),
    )
    op.create_table(
        "identity_providers",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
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
        sa.PrimaryKeyConstraint("tenant_id", "id", name=op.f("identity_providers_pkey")),
        sa.UniqueConstraint("tenant_id", "key", name=op.f("identity_providers_tenant_id_key_key")),
        sa.UniqueConstraint("tenant_id", "seq", name=op.f("identity_providers_tenant_id_seq_key")),
    )
    op.create_table(
        "mcp_servers",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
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
        sa.PrimaryKeyConstraint("tenant_id", "id", name=op.f("mcp_servers_pkey")),
        sa.UniqueConstraint("tenant_id", "key", name=op.f("mcp_servers_tenant_id_key_key")),
        sa.UniqueConstraint("tenant_id", "seq", name=op.f("mcp_servers_tenant_id_seq_key")),
    )
    op.create_table(
        "memory_entries",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("space", sa.Text(), nullable=False),
        sa.Column("owner_id", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=True),
        sa.Column("content", sa.Text(), nullable=False),
        sa.Column("entity", sa.Text(), nullable=True),
        sa.Column("relation", sa.Text(), nullable=True),
        sa.Column("target", sa.Text(), nullable=True),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column(
            "words",
            postgresql.TSVECTOR(),
            sa.Computed("to_tsvector('english'::regconfig, content)", persisted=True),
            nullable=False,
        ),
        sa.Column("embedding", sa.ARRAY(sa.REAL()), nullable=True),
        sa.Column("embedded_by", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("memory_entries_pkey")),
        sa.UniqueConstraint(
            "tenant_id", "space", "digest", name=op.f("memory_entries_tenant_id_space_digest_key")
        ),
    )
    op.create_index(
        op.f("memory_entries_tenant_id_owner_id_seq_idx"),
        "memory_entries",
        ["tenant_id", "owner_id", "seq"],
        unique=False,
    )
    op.create_index(
        op.f("memory_entries_tenant_id_seq_idx"),
        "memory_entries",
        ["tenant_id", "seq"],
        unique=False,
    )
    op.create_index(
        op.f("memory_entries_tenant_id_space_entity_idx"),
        "memory_entries",
        ["tenant_id", "space", "entity"],
        unique=False,
        postgresql_where="entity is not null",
    )
    op.create_index(
        op.f("memory_entries_tenant_id_space_target_idx"),
        "memory_entries",
        ["tenant_id", "space", "target"],
        unique=False,
        postgresql_where="target is not null",
    )
    op.create_index(
        op.f("memory_entries_tenant_id_user_id_idx"),
        "memory_entries",
        ["tenant_id", "user_id"],
        unique=False,
    )
    op.create_index(
        op.f("memory_entries_words_idx"),
        "memory_entries",
        ["words"],
        unique=False,
        postgresql_using="gin",
    )
    op.create_table(
        "memory_settings",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.Column("agent_id", sa.Text(), nullable=True),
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
        sa.PrimaryKeyConstraint("tenant_id", "id", name=op.f("memory_settings_pkey")),
        sa.UniqueConstraint("tenant_id", "key", name=op.f("memory_settings_tenant_id_key_key")),
        sa.UniqueConstraint("tenant_id", "seq", name=op.f("memory_settings_tenant_id_seq_key")),
    )
    op.create_table(
        "outbox",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("ids", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("outbox_pkey")),
    )
    op.create_index(op.f("outbox_due_at_idx"), "outbox", ["due_at"], unique=False)
    op.create_table(
        "overview_hours",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("hour", sa.DateTime(timezone=True), nullable=False),
        sa.Column("agent_id", sa.Text(), nullable=False),
        sa.Column("runs", sa.BigInteger(), nullable=False),
        sa.Column("failed_runs", sa.BigInteger(), nullable=False),
        sa.Column("calls", sa.BigInteger(), nullable=False),
        sa.Column("denied_calls", sa.BigInteger(), nullable=False),
        sa.Column("rejected_calls", sa.BigInteger(), nullable=False),
        sa.Column("approved_calls", sa.BigInteger(), nullable=False),
        sa.Column("approval_seconds", sa.Double(), nullable=False),
        sa.Column("tokens", sa.Double(), nullable=False),
        sa.Column("unpriced_tokens", sa.Double(), nullable=False),
        sa.Column("known_cost_usd", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("tenant_id", "hour", "agent_id", name=op.f("overview_hours_pkey")),
    )
    op.create_table(
        "overview_positions",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("tenant_id", name=op.f("overview_positions_pkey")),
    )
    op.create_table(
        "policies",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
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
        sa.PrimaryKeyConstraint("tenant_id", "id", name=op.f("policies_pkey")),
        sa.UniqueConstraint("tenant_id", "key", name=op.f("policies_tenant_id_key_key")),
        sa.UniqueConstraint("tenant_id", "seq", name=op.f("policies_tenant_id_seq_key")),
    )
    op.create_table(
        "prices",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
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
        sa.PrimaryKeyConstraint("tenant_id", "id", name=op.f("prices_pkey")),
        sa.UniqueConstraint("tenant_id", "key", name=op.f("prices_tenant_id_key_key")),
        sa.UniqueConstraint("tenant_id", "seq", name=op.f("prices_tenant_id_seq_key")),
    )
    op.create_table(
        "rate_charges",
        sa.Column("meter", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("number", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("meter", "number", name=op.f("rate_charges_pkey")),
    )
    op.create_index(
        op.f("rate_charges_expires_at_idx"), "rate_charges", ["expires_at"], unique=False
    )
    op.create_table(
        "runs",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("agent_id", sa.Text(), nullable=False),
        sa.Column("agent_version", sa.BigInteger(), nullable=False),
        sa.Column(
            "protocol",
            sa.Enum("ag-ui", "a2a", "call", name="protocol", native_enum=False, length=32),
            nullable=False,
        ),
        sa.Column("limits", sa.JSON(), nullable=False),
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("owner_id", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("parent_run_id", sa.Text(), nullable=True),
        sa.Column("parent_call_id", sa.Text(), nullable=True),
        sa.Column("root_run_id", sa.Text(), nullable=False),
        sa.Column("lineage", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("chain", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("conversation", sa.BigInteger(), nullable=False),
        sa.Column("idempotency_key", sa.Text(), nullable=True),
        sa.Column("request_digest", sa.Text(), nullable=True),
        sa.Column("traceparent", sa.Text(), nullable=False),
        sa.Column(
            "status",
            sa.Enum(
                "queued",
                "running",
                "awaiting_input",
                "paused",
                "completed",
                "failed",
                "cancelled",
                name="runstatus",
                native_enum=False,
                length=32,
            ),
            nullable=False,
        ),
        sa.Column("paused", sa.Boolean(), nullable=False),
        sa.Column("cancelled_by", sa.Text(), nullable=True),
        sa.Column("verdict", sa.JSON(), nullable=True),
        sa.Column("live_children", sa.BigInteger(), nullable=False),
        sa.Column("delegations", sa.BigInteger(), nullable=False),
        sa.Column("pending_surfaces", sa.BigInteger(), nullable=False),
        sa.Column("asking", sa.Boolean(), nullable=False),
        sa.Column("input", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("input_changed", sa.Boolean(), nullable=False),
        sa.Column("input_id", sa.Text(), nullable=True),
        sa.Column("client_tools", sa.JSON(), nullable=False),
        sa.Column("output", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("error", sa.JSON(), nullable=True),
        sa.Column("state", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("segment", sa.BigInteger(), nullable=False),
        sa.Column("declared_calls", sa.BigInteger(), nullable=False),
        sa.Column("asked_questions", sa.BigInteger(), nullable=False),
        sa.Column("awaits_children", sa.Boolean(), nullable=False),
        sa.Column("open_own_calls", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("attempt", sa.BigInteger(), nullable=False),
        sa.Column("attempt_began_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("faults", sa.BigInteger(), nullable=False),
        sa.Column("last_event", sa.BigInteger(), nullable=False),
        sa.Column("draft_after", sa.BigInteger(), nullable=True),
        sa.Column("screened_before", sa.BigInteger(), nullable=False),
        sa.Column("review_id", sa.Text(), nullable=True),
        sa.Column("held", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("worked_seconds", sa.Double(), nullable=False),
        sa.Column("calls_seconds", sa.Double(), nullable=False),
        sa.Column("rested_before", sa.Double(), nullable=False),
        sa.Column("resting_since", sa.DateTime(timezone=True), nullable=True),
        sa.Column("input_tokens", sa.BigInteger(), nullable=False),
        sa.Column("output_tokens", sa.BigInteger(), nullable=False),
        sa.Column("total_tokens", sa.BigInteger(), nullable=False),
        sa.Column("usage_by_model", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("retention", sa.JSON(), nullable=True),
        sa.Column("erase_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column(
            "erased",
            sa.Enum("all_but_result", "all", name="erased", native_enum=False, length=32),
            nullable=True,
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("runs_pkey")),
        sa.UniqueConstraint(
            "tenant_id", "session_id", "number", name=op.f("runs_tenant_id_session_id_number_key")
        ),
    )
    op.create_index(
        op.f("runs_conversation_idx"),
        "runs",
        ["conversation"],
        unique=False,
        postgresql_where="finished_at is null",
    )
    op.create_index(
        op.f("runs_erase_at_idx"),
        "runs",
        ["erase_at"],
        unique=False,
        postgresql_where="erase_at is not null",
    )
    op.create_index(
        op.f("runs_idempotency_key_idx"),
        "runs",
        ["idempotency_key"],
        unique=True,
        postgresql_where="idempotency_key is not null",
    )
    op.create_index(
        op.f("runs_root_run_id_idx"),
        "runs",
        ["root_run_id"],
        unique=False,
        postgresql_where="parent_run_id is not null",
    )
    op.create_index(
        op.f("runs_seq_idx"), "runs", ["seq"], unique=False, postgresql_where="finished_at is null"
    )
    op.create_index(
        op.f("runs_tenant_id_agent_id_seq_idx"),
        "runs",
        ["tenant_id", "agent_id", "seq"],
        unique=False,
    )
    op.create_index(
        op.f("runs_tenant_id_idx"),
        "runs",
        ["tenant_id"],
        unique=False,
        postgresql_where="status = 'running'",
    )
    op.create_index(
        op.f("runs_tenant_id_owner_id_seq_idx"),
        "runs",
        ["tenant_id", "owner_id", "seq"],
        unique=False,
    )
    op.create_index(op.f("runs_tenant_id_seq_idx"), "runs", ["tenant_id", "seq"], unique=False)
    op.create_index(
        op.f("runs_tenant_id_status_seq_idx"), "runs", ["tenant_id", "status", "seq"], unique=False
    )
    op.create_table(
        "sessions",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("owner_id", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("agent_id", sa.Text(), nullable=False),
        sa.Column("is_private", sa.Boolean(), nullable=False),
        sa.Column("title", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("runs", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("tenant_id", "id", name=op.f("sessions_pkey")),
    )
    op.create_index(
        op.f("sessions_tenant_id_owner_id_seq_idx"),
        "sessions",
        ["tenant_id", "owner_id", "seq"],
        unique=False,
    )
    op.create_index(
        op.f("sessions_tenant_id_seq_idx"), "sessions", ["tenant_id", "seq"], unique=False
    )
    op.create_table(
        "skills",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("is_shared", sa.Boolean(), nullable=False),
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
        sa.PrimaryKeyConstraint("tenant_id", "id", name=op.f("skills_pkey")),
        sa.UniqueConstraint("tenant_id", "key", name=op.f("skills_tenant_id_key_key")),
        sa.UniqueConstraint("tenant_id", "seq", name=op.f("skills_tenant_id_seq_key")),
    )
    op.create_table(
        "stops",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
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
        sa.PrimaryKeyConstraint("tenant_id", "id", name=op.f("stops_pkey")),
        sa.UniqueConstraint("tenant_id", "key", name=op.f("stops_tenant_id_key_key")),
        sa.UniqueConstraint("tenant_id", "seq", name=op.f("stops_tenant_id_seq_key")),
    )
    op.create_table(
        "tenants",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("tenants_pkey")),
    )
    op.create_table(
        "tools",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.Column("server_name", sa.Text(), nullable=False),
        sa.Column("remote_name", sa.Text(), nullable=False),
        sa.Column("has_schema", sa.Boolean(), nullable=False),
        sa.Column("pinned", sa.JSON(), nullable=True),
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
        sa.PrimaryKeyConstraint("tenant_id", "id", name=op.f("tools_pkey")),
        sa.UniqueConstraint("tenant_id", "key", name=op.f("tools_tenant_id_key_key")),
        sa.UniqueConstraint("tenant_id", "seq", name=op.f("tools_tenant_id_seq_key")),
        sa.UniqueConstraint(
            "tenant_id",
            "server_name",
            "remote_name",
            name=op.f("tools_tenant_id_server_name_remote_name_key"),
        ),
    )
    op.create_table(
        "users",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.Column("labels", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("subject", sa.Text(), nullable=True),
        sa.Column("vouched", sa.JSON(), nullable=True),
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
        sa.PrimaryKeyConstraint("tenant_id", "id", name=op.f("users_pkey")),
        sa.UniqueConstraint("tenant_id", "key", name=op.f("users_tenant_id_key_key")),
        sa.UniqueConstraint("tenant_id", "seq", name=op.f("users_tenant_id_seq_key")),
        sa.UniqueConstraint("tenant_id", "subject", name=op.f("users_tenant_id_subject_key")),
    )
    op.create_index(
        op.f("users_labels_idx"), "users", ["labels"], unique=False, postgresql_using="gin"
    )
    op.create_table(
        "webhooks",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("generated_secret", sa.LargeBinary(), nullable=True),
        sa.Column("gone_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("after_seq", sa.BigInteger(), nullable=False),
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
        sa.PrimaryKeyConstraint("tenant_id", "id", name=op.f("webhooks_pkey")),
        sa.UniqueConstraint("tenant_id", "key", name=op.f("webhooks_tenant_id_key_key")),
        sa.UniqueConstraint("tenant_id", "seq", name=op.f("webhooks_tenant_id_seq_key")),
    )
    op.create_table(
        "agent_keys",
        sa.Column("agent_id", sa.Text(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["tenant_id", "agent_id"],
            ["agents.tenant_id", "agents.id"],
            name=op.f("agent_keys_tenant_id_agent_id_fkey"),
            ondelete="CASCADE",
            initially="DEFERRED",
            deferrable=True,
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "user_id"],
            ["users.tenant_id", "users.id"],
            name=op.f("agent_keys_tenant_id_user_id_fkey"),
            ondelete="CASCADE",
            initially="DEFERRED",
            deferrable=True,
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("agent_keys_pkey")),
        sa.UniqueConstraint("digest", name=op.f("agent_keys_digest_key")),
    )
    op.create_index(
        op.f("agent_keys_tenant_id_agent_id_idx"),
        "agent_keys",
        ["tenant_id", "agent_id"],
        unique=False,
    )
    op.create_index(
        op.f("agent_keys_tenant_id_user_id_idx"),
        "agent_keys",
        ["tenant_id", "user_id"],
        unique=False,
    )
    op.create_table(
        "calls",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("segment", sa.BigInteger(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("conversation", sa.BigInteger(), nullable=False),
        sa.Column("declared_id", sa.Text(), nullable=False),
        sa.Column("tool_name", sa.Text(), nullable=False),
        sa.Column("arguments", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("unreadable", sa.Text(), nullable=True),
        sa.Column("salt", sa.Text(), nullable=False),
        sa.Column("edited_by", sa.Text(), nullable=True),
        sa.Column("edited_under", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column(
            "status",
            sa.Enum(
                "declared",
                "waiting",
                "executing",
                "delegated",
                "in_doubt",
                "screening",
                "settled",
                name="callstatus",
                native_enum=False,
                length=32,
            ),
            nullable=False,
        ),
        sa.Column("decided_digest", sa.Text(), nullable=True),
        sa.Column("verdict", sa.Text(), nullable=True),
        sa.Column("surface_id", sa.Text(), nullable=True),
        sa.Column("approval_id", sa.Text(), nullable=True),
        sa.Column("child_run_id", sa.Text(), nullable=True),
        sa.Column("requirements", sa.JSON(), nullable=False),
        sa.Column("continuation", sa.JSON(), nullable=True),
        sa.Column("attempt", sa.BigInteger(), nullable=False),
        sa.Column("faults", sa.BigInteger(), nullable=False),
        sa.Column("read_only", sa.Boolean(), nullable=False),
        sa.Column("safe_to_repeat", sa.Boolean(), nullable=False),
        sa.Column("send_by", sa.DateTime(timezone=True), nullable=True),
        sa.Column("maybe_ran", sa.Boolean(), nullable=False),
        sa.Column("resend_allowed", sa.Boolean(), nullable=False),
        sa.Column("clearance", sa.JSON(), nullable=True),
        sa.Column("screens_result", sa.Boolean(), nullable=False),
        sa.Column("held", sa.JSON(), nullable=True),
        sa.Column(
            "error",
            sa.Enum(
                "unknown_tool",
                "invalid_arguments",
                "denied",
                "rejected",
                "expired",
                "blocked",
                "rate_limited",
                "tool_error",
                "tool_unavailable",
                "timeout",
                "result_too_large",
                "outcome_unknown",
                "cancelled",
                "delegation_incomplete",
                "delegation_failed",
                name="callerror",
                native_enum=False,
                length=32,
            ),
            nullable=True,
        ),
        sa.Column("result", sa.JSON(), nullable=True),
        sa.Column("worked_seconds", sa.Double(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("settled_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["run_id"],
            ["runs.id"],
            name=op.f("calls_run_id_fkey"),
            ondelete="CASCADE",
            initially="DEFERRED",
            deferrable=True,
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("calls_pkey")),
        sa.UniqueConstraint(
            "run_id", "segment", "position", name=op.f("calls_run_id_segment_position_key")
        ),
    )
    op.create_index(
        op.f("calls_conversation_idx"),
        "calls",
        ["conversation"],
        unique=False,
        postgresql_where="maybe_ran",
    )
    op.create_table(
        "credentials",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.Column("agent_id", sa.Text(), nullable=True),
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
        sa.ForeignKeyConstraint(
            ["tenant_id", "agent_id"],
            ["agents.tenant_id", "agents.id"],
            name=op.f("credentials_tenant_id_agent_id_fkey"),
        ),
        sa.PrimaryKeyConstraint("tenant_id", "id", name=op.f("credentials_pkey")),
        sa.UniqueConstraint("tenant_id", "key", name=op.f("credentials_tenant_id_key_key")),
        sa.UniqueConstraint("tenant_id", "seq", name=op.f("credentials_tenant_id_seq_key")),
    )
    op.create_table(
        "delegates",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.Column("caller_id", sa.Text(), nullable=False),
        sa.Column("agent_id", sa.Text(), nullable=False),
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
        sa.ForeignKeyConstraint(
            ["tenant_id", "agent_id"],
            ["agents.tenant_id", "agents.id"],
            name=op.f("delegates_tenant_id_agent_id_fkey"),
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "caller_id"],
            ["agents.tenant_id", "agents.id"],
            name=op.f("delegates_tenant_id_caller_id_fkey"),
        ),
        sa.PrimaryKeyConstraint("tenant_id", "id", name=op.f("delegates_pkey")),
        sa.UniqueConstraint("tenant_id", "key", name=op.f("delegates_tenant_id_key_key")),
        sa.UniqueConstraint("tenant_id", "seq", name=op.f("delegates_tenant_id_seq_key")),
    )
    op.create_table(
        "grants",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.Column("tool_id", sa.Text(), nullable=False),
        sa.Column("agent_id", sa.Text(), nullable=False),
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
        sa.ForeignKeyConstraint(
            ["tenant_id", "agent_id"],
            ["agents.tenant_id", "agents.id"],
            name=op.f("grants_tenant_id_agent_id_fkey"),
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "tool_id"],
            ["tools.tenant_id", "tools.id"],
            name=op.f("grants_tenant_id_tool_id_fkey"),
        ),
        sa.PrimaryKeyConstraint("tenant_id", "id", name=op.f("grants_pkey")),
        sa.UniqueConstraint("tenant_id", "key", name=op.f("grants_tenant_id_key_key")),
        sa.UniqueConstraint("tenant_id", "seq", name=op.f("grants_tenant_id_seq_key")),
    )
    op.create_table(
        "memory_summaries",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("before_run", sa.BigInteger(), nullable=False),
        sa.Column("before_segment", sa.BigInteger(), nullable=False),
        sa.Column("content", sa.JSON(none_as_null=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"],
            ["runs.id"],
            name=op.f("memory_summaries_run_id_fkey"),
            ondelete="CASCADE",
            initially="DEFERRED",
            deferrable=True,
        ),
        sa.PrimaryKeyConstraint("tenant_id", "session_id", name=op.f("memory_summaries_pkey")),
    )
    op.create_index(
        op.f("memory_summaries_run_id_idx"), "memory_summaries", ["run_id"], unique=False
    )
    op.create_table(
        "messages",
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("run_number", sa.BigInteger(), nullable=False),
        sa.Column("segment", sa.BigInteger(), nullable=False),
        sa.Column("part", sa.SmallInteger(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("message", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"],
            ["runs.id"],
            name=op.f("messages_run_id_fkey"),
            ondelete="CASCADE",
            initially="DEFERRED",
            deferrable=True,
        ),
        sa.PrimaryKeyConstraint("run_id", "id", name=op.f("messages_pkey")),
    )
    op.create_index(
        "messages_in_order_idx",
        "messages",
        ["tenant_id", "session_id", "run_number", "segment", "part", "position", "seq"],
        unique=False,
    )
    op.create_table(
        "outside_calls",
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("caller_id", sa.Text(), nullable=False),
        sa.Column("request_digest", sa.Text(), nullable=False),
        sa.Column("idempotency_key", sa.Text(), nullable=True),
        sa.Column("offered_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("delivered", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"],
            ["runs.id"],
            name=op.f("outside_calls_run_id_fkey"),
            ondelete="CASCADE",
            initially="DEFERRED",
            deferrable=True,
        ),
        sa.PrimaryKeyConstraint("run_id", name=op.f("outside_calls_pkey")),
        sa.UniqueConstraint(
            "caller_id", "idempotency_key", name=op.f("outside_calls_caller_id_idempotency_key_key")
        ),
    )
    op.create_index(
        op.f("outside_calls_request_digest_idx"),
        "outside_calls",
        ["request_digest"],
        unique=False,
        postgresql_where="not delivered",
    )
    op.create_table(
        "remote_sends",
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("segment", sa.BigInteger(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=True),
        sa.Column("context_id", sa.Text(), nullable=True),
        sa.Column("pause", sa.JSON(), nullable=True),
        sa.ForeignKeyConstraint(
            ["run_id"],
            ["runs.id"],
            name=op.f("remote_sends_run_id_fkey"),
            ondelete="CASCADE",
            initially="DEFERRED",
            deferrable=True,
        ),
        sa.PrimaryKeyConstraint("run_id", "segment", name=op.f("remote_sends_pkey")),
    )
    op.create_table(
        "run_events",
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("event", sa.JSON(none_as_null=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"],
            ["runs.id"],
            name=op.f("run_events_run_id_fkey"),
            ondelete="CASCADE",
            initially="DEFERRED",
            deferrable=True,
        ),
        sa.PrimaryKeyConstraint("run_id", "number", name=op.f("run_events_pkey")),
    )
    op.create_table(
        "segment_attempts",
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("attempt", sa.BigInteger(), nullable=False),
        sa.Column("segment", sa.BigInteger(), nullable=False),
        sa.Column("began_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("usage", sa.JSON(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["run_id"],
            ["runs.id"],
            name=op.f("segment_attempts_run_id_fkey"),
            ondelete="CASCADE",
            initially="DEFERRED",
            deferrable=True,
        ),
        sa.PrimaryKeyConstraint("run_id", "attempt", name=op.f("segment_attempts_pkey")),
    )
    op.create_table(
        "sign_ins",
        sa.Column("is_link", sa.Boolean(), nullable=False),
        sa.Column("token_digest", sa.Text(), nullable=True),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["tenant_id", "user_id"],
            ["users.tenant_id", "users.id"],
            name=op.f("sign_ins_tenant_id_user_id_fkey"),
            ondelete="CASCADE",
            initially="DEFERRED",
            deferrable=True,
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("sign_ins_pkey")),
        sa.UniqueConstraint("digest", name=op.f("sign_ins_digest_key")),
    )
    op.create_index(
        op.f("sign_ins_tenant_id_user_id_idx"), "sign_ins", ["tenant_id", "user_id"], unique=False
    )
    op.create_table(
        "skill_assignments",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.Column("agent_id", sa.Text(), nullable=False),
        sa.Column("skill_id", sa.Text(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=True),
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
        sa.ForeignKeyConstraint(
            ["tenant_id", "agent_id"],
            ["agents.tenant_id", "agents.id"],
            name=op.f("skill_assignments_tenant_id_agent_id_fkey"),
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "skill_id"],
            ["skills.tenant_id", "skills.id"],
            name=op.f("skill_assignments_tenant_id_skill_id_fkey"),
        ),
        sa.PrimaryKeyConstraint("tenant_id", "id", name=op.f("skill_assignments_pkey")),
        sa.UniqueConstraint("tenant_id", "key", name=op.f("skill_assignments_tenant_id_key_key")),
        sa.UniqueConstraint("tenant_id", "seq", name=op.f("skill_assignments_tenant_id_seq_key")),
    )
    op.create_table(
        "skill_versions",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("skill_id", sa.Text(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id", "skill_id"],
            ["skills.tenant_id", "skills.id"],
            name=op.f("skill_versions_tenant_id_skill_id_fkey"),
            ondelete="CASCADE",
            initially="DEFERRED",
            deferrable=True,
        ),
        sa.PrimaryKeyConstraint(
            "tenant_id", "skill_id", "version", name=op.f("skill_versions_pkey")
        ),
    )
    op.create_table(
        "surfaces",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("root_run_id", sa.Text(), nullable=False),
        sa.Column("segment", sa.BigInteger(), nullable=False),
        sa.Column("call_id", sa.Text(), nullable=True),
        sa.Column(
            "kind",
            sa.Enum(
                "tool_approval",
                "outcome_unknown",
                "agent",
                "elicitation",
                "review",
                "client_tool",
                name="kind",
                native_enum=False,
                length=32,
            ),
            nullable=False,
        ),
        sa.Column("chain", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("owner_id", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("card", sa.JSON(), nullable=True),
        sa.Column("question", sa.JSON(), nullable=True),
        sa.Column("binding", sa.JSON(), nullable=True),
        sa.Column("requirements", sa.JSON(), nullable=False),
        sa.Column("escalated_seconds", sa.Double(), nullable=False),
        sa.Column("audience", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("asked", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column(
            "status",
            sa.Enum(
                "pending",
                "resolved",
                "expired",
                "cancelled",
                name="surfacestatus",
                native_enum=False,
                length=32,
            ),
            nullable=False,
        ),
        sa.Column(
            "choice",
            sa.Enum(
                "approved",
                "rejected",
                "edited",
                "succeeded",
                "failed",
                "retry",
                "answered",
                "declined",
                "dismissed",
                "overtaken",
                name="choice",
                native_enum=False,
                length=32,
            ),
            nullable=True,
        ),
        sa.Column("response", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("held", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("requested_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("settled_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["run_id"],
            ["runs.id"],
            name=op.f("surfaces_run_id_fkey"),
            ondelete="CASCADE",
            initially="DEFERRED",
            deferrable=True,
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("surfaces_pkey")),
    )
    op.create_index(
        op.f("surfaces_audience_idx"),
        "surfaces",
        ["audience"],
        unique=False,
        postgresql_using="gin",
    )
    op.create_index(op.f("surfaces_root_run_id_idx"), "surfaces", ["root_run_id"], unique=False)
    op.create_index(op.f("surfaces_run_id_idx"), "surfaces", ["run_id"], unique=False)
    op.create_index(
        op.f("surfaces_tenant_id_seq_idx"), "surfaces", ["tenant_id", "seq"], unique=False
    )
    op.create_index(
        op.f("surfaces_tenant_id_status_expires_at_seq_idx"),
        "surfaces",
        ["tenant_id", "status", "expires_at", "seq"],
        unique=False,
    )
    op.create_index(
        op.f("surfaces_tenant_id_status_seq_idx"),
        "surfaces",
        ["tenant_id", "status", "seq"],
        unique=False,
    )
    op.create_table(
        "tokens",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["tenant_id", "user_id"],
            ["users.tenant_id", "users.id"],
            name=op.f("tokens_tenant_id_user_id_fkey"),
            ondelete="CASCADE",
            initially="DEFERRED",
            deferrable=True,
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("tokens_pkey")),
        sa.UniqueConstraint("digest", name=op.f("tokens_digest_key")),
    )
    op.create_index(
        op.f("tokens_tenant_id_user_id_idx"), "tokens", ["tenant_id", "user_id"], unique=False
    )
    op.create_table(
        "webhook_deliveries",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("webhook_id", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("notice", sa.JSON(), nullable=False),
        sa.Column(
            "status",
            sa.Enum(
                "pending",
                "delivered",
                "failed",
                name="deliverystatus",
                native_enum=False,
                length=32,
            ),
            nullable=False,
        ),
        sa.Column("attempts", sa.BigInteger(), nullable=False),
        sa.Column("last_status_code", sa.BigInteger(), nullable=True),
        sa.Column("last_error", sa.Text(), nullable=True),
        sa.Column("last_attempt_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("next_attempt_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id", "webhook_id"],
            ["webhooks.tenant_id", "webhooks.id"],
            name=op.f("webhook_deliveries_tenant_id_webhook_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("webhook_deliveries_pkey")),
        sa.UniqueConstraint(
            "tenant_id",
            "webhook_id",
            "key",
            name=op.f("webhook_deliveries_tenant_id_webhook_id_key_key"),
        ),
    )
    op.create_index(
        op.f("webhook_deliveries_created_at_idx"),
        "webhook_deliveries",
        ["created_at"],
        unique=False,
    )
    op.create_index(
        op.f("webhook_deliveries_tenant_id_webhook_id_next_attempt_at_idx"),
        "webhook_deliveries",
        ["tenant_id", "webhook_id", "next_attempt_at"],
        unique=False,
        postgresql_where="next_attempt_at is not null",
    )
    op.create_index(
        op.f("webhook_deliveries_tenant_id_webhook_id_seq_idx"),
        "webhook_deliveries",
        ["tenant_id", "webhook_id", "seq"],
        unique=False,
    )
    op.create_table(
        "standing_approvals",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("conversation", sa.BigInteger(), nullable=False),
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("tool_name", sa.Text(), nullable=False),
        sa.Column("terms", sa.Text(), nullable=False),
        sa.Column("granted_by", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["id"],
            ["surfaces.id"],
            name=op.f("standing_approvals_id_fkey"),
            ondelete="CASCADE",
            initially="DEFERRED",
            deferrable=True,
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("standing_approvals_pkey")),
    )
    op.create_index(
        op.f("standing_approvals_conversation_idx"),
        "standing_approvals",
        ["conversation"],
        unique=False,
    )
    op.create_index(
        op.f("standing_approvals_tenant_id_seq_idx"),
        "standing_approvals",
        ["tenant_id", "seq"],
        unique=False,
    )
    op.create_table(
        "votes",
        sa.Column("surface_id", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column(
            "choice",
            sa.Enum(
                "approved",
                "rejected",
                "edited",
                "succeeded",
                "failed",
                "retry",
                "answered",
                "declined",
                "dismissed",
                "overtaken",
                name="choice",
                native_enum=False,
                length=32,
            ),
            nullable=False,
        ),
        sa.Column("reason", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("standing", sa.Boolean(), nullable=False),
        sa.Column("void", sa.Boolean(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["surface_id"],
            ["surfaces.id"],
            name=op.f("votes_surface_id_fkey"),
            ondelete="CASCADE",
            initially="DEFERRED",
            deferrable=True,
        ),
        sa.PrimaryKeyConstraint("surface_id", "user_id", name=op.f("votes_pkey")),
    )
