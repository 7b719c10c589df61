"""The `http` field of a tool, including signed callbacks to the application's own endpoint."""

import hmac
import re
from dataclasses import replace

from pydantic import Field

from orchestrator.domain.clock import now
from orchestrator.domain.json import JsonObject, compact, digest
from orchestrator.domain.model import Id, Model, Name
from orchestrator.infra.templates import Path, paths_in
from orchestrator.registry.credentials.placeholders import CREDENTIAL_ROOTS
from orchestrator.registry.tools.http.auth import Auth
from orchestrator.registry.tools.http.rendering import Request
from orchestrator.registry.tools.http.spec import RequestSpec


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


_ARGUMENT = re.compile(r"\{\{\s*(?!secrets\.|env\.)[\w.-]+\s*\}\}")


class HttpRequest(RequestSpec):
    auth: Auth | None = Field(None, description="How a token for the request is fetched.")
    callback: Callback | None = Field(
        None, description="Sends the call as a signed callback, in the format of agntz."
    )

    @property
    def argument_paths(self) -> set[Path]:
        return {path for path in self.paths if path[0] not in CREDENTIAL_ROOTS}

    @property
    def uses_credentials(self) -> bool:
        return bool(self.auth or self.callback) or self.paths != self.argument_paths

    @property
    def endpoint(self) -> tuple[str, str]:
        """The origin, and a key that is equal for requests that differ only in argument names."""
        origin, *url = self.url_parts
        fields = [sorted((part or {}).items()) for part in (self.params, self.body)]
        if self.callback:
            fields.append([("tool", self.callback.name)])
        return origin, f"{self.method} {digest(_ARGUMENT.sub('{}', compact([url, fields])))}"

    def input_schema(self) -> JsonObject:
        """Returns the default schema: arguments are strings, required if in the path."""
        names = sorted({path[0] for path in self.argument_paths})
        in_path = {path[0] for path in paths_in(self.url_parts[1])}
        return {
            "type": "object",
            "properties": {name: {"type": "string"} for name in names},
            "required": [name for name in names if name in in_path],
            "additionalProperties": False,
        }
