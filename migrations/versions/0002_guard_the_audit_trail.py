"""Guard the audit trail"""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.execute("""
        create function audit_refuse_change() returns trigger language plpgsql as $$
        begin
            raise exception '% is append-only, so % is refused', tg_table_name, tg_op
                using errcode = 'insufficient_privilege';
        end $$
    """)
    for table in ("audit_events", "audit_chain", "audit_checkpoints"):
        op.execute(f"""
            create trigger append_only before update or delete or truncate on {table}
            for each statement execute function audit_refuse_change()
        """)
        # Also under session_replication_role = replica, which silences ordinary triggers.
        op.execute(f"alter table {table} enable always trigger append_only")
    op.execute("""
        create function audit_await_sealing() returns trigger language plpgsql as $$
        begin
            insert into audit_unsealed (tenant_id, seq, event_id)
            values (new.tenant_id, new.seq, new.id);
            return null;
        end $$
    """)
    op.execute("""
        create trigger await_sealing after insert on audit_events
        for each row execute function audit_await_sealing()
    """)
    op.execute("""
        insert into audit_unsealed (tenant_id, seq, event_id)
        select tenant_id, seq, id from audit_events
    """)
