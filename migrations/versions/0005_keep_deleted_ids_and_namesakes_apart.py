"""Keep deleted ids and namesakes apart"""

import json
import secrets
from urllib.parse import urlsplit

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    deleted_ids = op.create_table(
        "deleted_ids",
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("alias", sa.Text(), nullable=False),
        sa.Column("resource", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("deleted_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("is_detached", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("tenant_id", "alias", name=op.f("deleted_ids_pkey")),
    )
    op.create_index(op.f("deleted_ids_tenant_id_id_idx"), "deleted_ids", ["tenant_id", "id"])
    op.bulk_insert(deleted_ids, _audited_deletions())
    _give_spending_its_service()
    _sign_out_google_accounts()


def _audited_deletions() -> list[dict[str, object]]:
    """The next start moves their rows. Parsed here, as PostgreSQL fails on JSON with a NUL."""
    events = op.get_bind().execute(
        sa.text("""
            select tenant_id, at, data::text from audit_events
            where type = 'config:change' and strpos(data::text, '"deleted"') > 0
        """)
    )
    return [
        {
            "tenant_id": tenant_id,
            "alias": f"deleted:{data['id'][:100]}:{secrets.token_hex(6)}",
            "resource": data["resource"],
            "id": data["id"],
            "deleted_at": at,
            "is_detached": False,
        }
        for tenant_id, at, text in events
        if (data := json.loads(text)).get("action") == "deleted"
        and data.get("resource") in ("users", "agents")
    ]


def _give_spending_its_service() -> None:
    """Where only one service used a name. Totals that namesakes shared cannot be split."""
    op.execute("""
        create temporary table renamed_payers on commit drop as
        select tenant_id, 'user:' || user_id as before,
            'user:' || min(owner_id) || '/' || user_id as after
        from runs group by tenant_id, user_id
        having count(distinct owner_id) = 1 and min(owner_id) <> user_id
    """)
    op.execute("""
        update daily_totals t set payer = r.after from renamed_payers r
        where r.tenant_id = t.tenant_id and r.before = t.payer and not exists (
            select from daily_totals o where o.tenant_id = t.tenant_id and o.payer = r.after
        )
    """)
    op.execute("""
        update charges c set payers = array_replace(payers, r.before, r.after)
        from renamed_payers r where r.tenant_id = c.tenant_id and r.before = any(c.payers)
    """)


def _sign_out_google_accounts() -> None:
    """Nobody checked their domain, and their next sign-in does."""
    bind = op.get_bind()
    providers = sa.text("select tenant_id, id, spec->>'issuer' from identity_providers")
    sign_out = sa.text("""
        delete from sign_ins s using users u
        where (s.tenant_id, s.user_id) = (u.tenant_id, u.id) and s.token_digest is null
            and u.tenant_id = :tenant_id and u.spec->>'identityProvider' = :id
    """)
    for tenant_id, id, issuer in bind.execute(providers).all():
        if urlsplit(issuer).hostname == "accounts.google.com":
            bind.execute(sign_out, {"tenant_id": tenant_id, "id": id})
