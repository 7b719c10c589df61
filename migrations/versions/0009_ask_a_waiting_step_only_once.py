"""Ask a waiting step only once

A grant without `write` asks about any tool that is not read-only. A flow that already waits at an
approval step would ask again at its next tool. Only those runs are exempt: no grant is widened.
"""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column(
        "runs",
        sa.Column("step_covers_writes", sa.Boolean(), nullable=False, server_default="false"),
    )
    op.alter_column("runs", "step_covers_writes", server_default=None)
    op.execute("""
        update runs set step_covers_writes = true where id in (
            select runs.root_run_id from calls join runs on runs.id = calls.run_id
            where calls.tool_name = 'approve_step' and calls.status = 'waiting'
        )
    """)
