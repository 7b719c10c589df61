"""The route that previews which credential a call would use."""

from typing import Annotated

from fastapi import Query

from orchestrator.api import routing
from orchestrator.api.routing import Actor
from orchestrator.api.services import ServicesDep
from orchestrator.domain.errors import NotFound
from orchestrator.domain.masking import MASK
from orchestrator.domain.model import Id, Model, Name
from orchestrator.domain.principals import Role
from orchestrator.infra.resources.resource import find
from orchestrator.registry.agents.tables import Agent
from orchestrator.registry.credentials.errors import NoCredential
from orchestrator.registry.credentials.resolver import StaticScope, Tier
from orchestrator.registry.credentials.tables import Key

router = routing.router("credentials")

_MIN_LENGTH_FOR_HINT = 20


class PreviewQuery(Model):
    credential_key: Key
    agent_id: Name | None = None
    user_id: Name | None = None
    account_id: Id | None = None
    """The service account that acts for that user, if there is one."""


class CredentialPreview(Model):
    tier: Tier
    source: str
    masked: str


@router.get("/credentials/resolve-preview")
async def preview_credential(
    services: ServicesDep, actor: Actor, params: Annotated[PreviewQuery, Query()]
) -> CredentialPreview:
    """Which tier a call would take the credential from. Only administrators see its ends."""
    actor.require(Role.DEVELOPER, Role.AUDITOR, to="preview a credential")
    if not {params.user_id, params.account_id} <= {None, actor.id}:
        actor.require(Role.AUDITOR, to="preview someone else's credential")
    agent = None
    if params.agent_id:
        async with services.database.reading() as tx:
            agent = await find(tx, Agent, actor.tenant_id, params.agent_id)
        if agent is None:
            raise NotFound(f"There is no agent {params.agent_id!r}.")
    account_id = params.account_id or params.user_id
    holder = StaticScope(actor.tenant_id, agent.id if agent else None, params.user_id, account_id)
    found = await services.credential_resolver.find(holder, params.credential_key)
    if found is None:
        raise NoCredential(
            f"No tier has a credential {params.credential_key!r}. Store one under `credentials`."
        )
    hints = actor.is_admin and len(found.value) >= _MIN_LENGTH_FOR_HINT
    return CredentialPreview(
        tier=found.tier,
        source=found.tier.name.lower().replace("_", "-"),
        masked=f"{found.value[:3]}...{found.value[-4:]}" if hints else MASK,
    )
