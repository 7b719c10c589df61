"""Suspends the tokens and keys of users who have not signed in at their provider recently.

Identity providers do not tell us when someone leaves the company.
"""

from datetime import datetime

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Unauthenticated
from orchestrator.identity.oidc.spec import DEFAULT_LAPSE_SECONDS
from orchestrator.identity.tables import IdentityProvider, User
from orchestrator.infra.db.database import Tx


async def require_recent_sign_in(tx: Tx, user: User, issued_at: datetime | None) -> None:
    """Raises Unauthenticated if a token or key that was issued at `issued_at` has lapsed."""
    if not user.spec.identity_provider:
        return
    provider = await tx.get(IdentityProvider, (user.tenant_id, user.spec.identity_provider))
    seconds = provider.spec.lapse_seconds if provider else DEFAULT_LAPSE_SECONDS
    seen_at = user.vouched.at if user.vouched else user.updated_at.timestamp()
    if max(seen_at, issued_at.timestamp() if issued_at else 0) + seconds <= now().timestamp():
        raise Unauthenticated(
            f"The tokens and keys of {user.id!r} have lapsed, because they have not signed in at "
            "the identity provider for too long. They work again after the next sign-in.",
            code="sign_in_lapsed",
        )
