"""Read the configuration's version under a lock"""

from alembic import op

revision = "0032"
down_revision = "0031"


def upgrade() -> None:
    # Each query of a volatile function sees what has committed since its caller's statement began.
    op.execute("""
        create function holds_config_version(lock_key bigint, tenant text, expected bigint)
        returns boolean language plpgsql volatile as $$
        begin
            if not pg_try_advisory_xact_lock_shared(lock_key) then
                return false;
            end if;
            return expected = coalesce(
                (select version from config_versions where tenant_id = tenant), 0
            );
        end $$
    """)
