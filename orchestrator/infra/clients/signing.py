"""Signs outbound requests as Standard Webhooks, so that its libraries can verify them."""

from standardwebhooks.webhooks import Webhook

from orchestrator.domain.clock import now

SECRET_PREFIX = "whsec_"
RESERVED_HEADERS = ("webhook-", "content-", "transfer-encoding")
"""Prefixes of the headers that a signed request sets itself."""


def signed_headers(secret: str, id: str, body: str) -> dict[str, str]:
    moment = now()
    return {
        "content-type": "application/json",
        "webhook-id": id,
        "webhook-timestamp": str(int(moment.timestamp())),
        "webhook-signature": Webhook(secret).sign(id, moment, body),
    }
