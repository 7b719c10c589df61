"""Mark the baselines of behaviour checks, and the releases that were rolled back"""

import sqlalchemy as sa
from alembic import op

revision = "0027"
down_revision = "0026"


def upgrade() -> None:
    op.add_column(
        "evaluations",
        sa.Column("is_baseline", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
    op.alter_column("evaluations", "is_baseline", server_default=None)
    op.execute(
        """
        update evaluations e set is_baseline = true from releases r
        where r.id = e.release_id and r.from_version = e.agent_version
        """
    )
    # A version is rolled back if an older one has gone live since it last did.
    op.execute(
        """
        with deployments as (
            select a.tenant_id, a.id, (d.entry ->> 'version')::bigint as version, d.position
            from agents a, json_array_elements(a.history) with ordinality d(entry, position)
        ), latest as (
            select tenant_id, id, version, max(position) as position
            from deployments group by tenant_id, id, version
        )
        update releases r set status = 'rolled_back', provisions = '[]'
        from latest l
        where r.status = 'promoted'
          and (r.tenant_id, r.agent_id, r.version) = (l.tenant_id, l.id, l.version)
          and exists (
            select from deployments d
            where (d.tenant_id, d.id) = (l.tenant_id, l.id)
              and d.position > l.position and d.version < l.version
          )
        """
    )
