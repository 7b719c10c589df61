"""The webhook resource."""

import base64
import secrets
from datetime import datetime

from orchestrator.domain.errors import Invalid
from orchestrator.domain.json import JsonObject
from orchestrator.domain.principals import Principal
from orchestrator.infra.clients.http import origin_of
from orchestrator.infra.clients.signing import SECRET_PREFIX
from orchestrator.infra.keyring import Keyring
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.fields import refuse_signing_headers
from orchestrator.infra.resources.resource import Resource, Standing, require_room
from orchestrator.operations.audit_positions import start_at_head
from orchestrator.operations.notifications.notices import Occasion
from orchestrator.operations.notifications.tables import Webhook, WebhookSpec

MAX_WEBHOOKS = 100


class WebhookStanding(Standing):
    origin: str
    gone_at: datetime | None


class Webhooks(Resource[WebhookSpec, Webhook]):
    name = "webhooks"
    noun = "webhook"
    spec = WebhookSpec
    table = Webhook
    standing = WebhookStanding
    # The URL is secret because anyone who knows a Slack webhook's URL can post to its channel.
    secret_fields = ("url", "secret", "headers")
    affects_decisions = False

    def __init__(self, keyring: Keyring):
        self._keyring = keyring

    async def resolve(self, change: Change, spec: WebhookSpec) -> WebhookSpec:
        if not origin_of(spec.url or ""):
            raise Invalid("`url` must be given, such as https://example.com/hook.", place=["url"])
        refuse_signing_headers(spec.headers)
        events = [occasion for occasion in Occasion if occasion in spec.events]
        return spec.model_copy(update={"events": events, "headers": spec.headers or None})

    async def saving(self, change: Change, row: Webhook, before: WebhookSpec | None) -> str | None:
        if before is None:
            await require_room(change, Webhook, MAX_WEBHOOKS, "webhooks")
            await start_at_head(change.tx, row)
        given = self._keyring.unseal(row.secrets)
        row.origin, row.gone_at = origin_of(given["url"]), None
        if "secret" in given:
            row.generated_secret = None
        elif row.generated_secret is None:
            secret = SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
            row.generated_secret = self._keyring.seal({"secret": secret})
            return secret
        return None

    def unsealed(self, row: Webhook) -> WebhookSpec:
        hidden = self._keyring.unseal(row.generated_secret) | self._keyring.unseal(row.secrets)
        return row.spec.model_copy(update=hidden)

    def shown(self, row: Webhook, reader: Principal) -> JsonObject:
        return self.audited(row) | {"goneAt": row.gone_at.isoformat() if row.gone_at else None}

    def audited(self, row: Webhook) -> JsonObject:
        return row.spec.dump() | {"origin": row.origin}
