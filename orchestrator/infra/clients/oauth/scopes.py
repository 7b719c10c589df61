"""Chooses the scopes to ask for, and limits how often a user is asked for more."""

from collections.abc import Sequence

from orchestrator.domain.calls import Challenge
from orchestrator.domain.clock import seconds_until
from orchestrator.infra.clients.oauth.models import Provider, Tokens

OFFLINE_ACCESS = "offline_access"
MAX_STEP_UPS = 3
_RECENT_SECONDS = 600


def choose_scopes(
    provider: Provider,
    *,
    configured: Sequence[str] = (),
    challenge: Challenge | None = None,
    previous: Tokens | None = None,
) -> tuple[str, ...]:
    """Earlier scopes are kept, so that consent for one tool does not take away another's."""
    named = challenge.scopes if challenge else ()
    if challenge and challenge.insufficient_scope:
        scopes = [*(configured or provider.scopes), *named]
    else:
        scopes = [*(configured or named or provider.scopes)]
    scopes = [*(previous.requested_scopes if previous else ()), *scopes]
    # On its own, it would replace the provider's default scopes.
    if scopes and OFFLINE_ACCESS in provider.supported_scopes:
        scopes.append(OFFLINE_ACCESS)
    return tuple(dict.fromkeys(scopes))


def can_step_up(tokens: Tokens, challenge: Challenge) -> bool:
    """Whether another consent could help. A scope that was just withheld is not asked for again."""
    known = tokens.requested_scopes if _is_recent(tokens) else tokens.scopes
    return recent_step_ups(tokens) < MAX_STEP_UPS and not set(challenge.scopes) <= set(known)


def recent_step_ups(tokens: Tokens) -> int:
    return tokens.step_ups if _is_recent(tokens) else 0


def _is_recent(tokens: Tokens) -> bool:
    return -seconds_until(tokens.consented_at) < _RECENT_SECONDS
