"""A call to the application's own endpoint, signed so that it can tell who sent it."""

import hmac
from dataclasses import replace

from pydantic import Field

from orchestrator.domain.clock import now
from orchestrator.domain.json import JsonObject, compact
from orchestrator.domain.model import Id, Model, Name
from orchestrator.registry.tools.http.rendering import Request


class Callback(Model):
    """Body and headers are those of agntz, whose manifests we load, so endpoints work for both."""

    name: Name = Field(description="What the endpoint calls the tool.")
    secret: Id = Field(description="The name of the credential that signs each request.")

    def signed(
        self, request: Request, key: str, call_id: str, arguments: JsonObject, caller: JsonObject
    ) -> Request:
        moment = now().isoformat(timespec="milliseconds").replace("+00:00", "Z")
        delivery = {"id": call_id, "timestamp": moment}
        body = compact(
            {"tool": self.name, "args": arguments, "runtime": caller, "delivery": delivery}
        )
        signature = hmac.new(key.encode(), f"{moment}.{call_id}.{body}".encode(), "sha256")
        return replace(request, method="POST", body=body).with_headers(
            {
                "content-type": "application/json",
                "x-agntz-signature": f"sha256={signature.hexdigest()}",
                "x-agntz-timestamp": moment,
                "x-agntz-delivery-id": call_id,
            }
        )
