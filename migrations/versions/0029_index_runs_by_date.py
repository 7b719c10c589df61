"""Index runs by the time at which they were created"""

from alembic import op

revision = "0029"
down_revision = "0028"


def upgrade() -> None:
    op.create_index("runs_tenant_id_created_at_idx", "runs", ["tenant_id", "created_at"])
