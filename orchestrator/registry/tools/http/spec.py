"""The template of an HTTP request. Arguments can fill in values, but never the host."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal, Self

import httpx
from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from orchestrator.domain.json import Json, JsonObject, compact
from orchestrator.domain.model import Model
from orchestrator.infra.resources.fields import Headers
from orchestrator.infra.templates import Path, paths_in
from orchestrator.registry.credentials.placeholders import CREDENTIAL_ROOTS

MAX_SPEC_CHARACTERS = 100_000

_URL = re.compile(r"(https?://[^/?#{}@\\\s]+)(/[^?#\s]*)?(?:\?([^#\s]*))?", re.IGNORECASE)
_SLOT = re.compile(r"(?<!\{)\{([\w-]+)\}(?!\})")
_PLACEHOLDER = re.compile(r"\{\{[\w.-]+\}\}")
_HOLDS_A_SECRET = re.compile(r"(authorization|cookie|^key|api.?key|password|secret|token)$", re.I)
FRAMING_HEADERS = ("host", "connection", "content-length", "transfer-encoding", "upgrade")


def any_case(text: Json) -> Json:
    return text.upper() if isinstance(text, str) else text


Method = Annotated[Literal["GET", "POST", "PUT", "PATCH", "DELETE"], BeforeValidator(any_case)]
UrlTemplate = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)]


class RequestSpec(Model):
    url: UrlTemplate = Field(
        description="The address. Arguments fill {name} slots in its path and query, but never in "
        "its host."
    )
    method: Method = Field("GET", description="The HTTP method.")
    params: JsonObject | None = Field(
        None, description="Each fills the URL's slot of that name, or else joins the query."
    )
    headers: Headers | None = Field(
        None, description="Values may hold {{argument}}, {{secrets.NAME}} or {{env.NAME}}."
    )
    body_type: Literal["json", "form", "query"] = Field("json", description="How the body is sent.")
    body: JsonObject | None = Field(
        None, description="The body's fields, with the same placeholders as headers."
    )

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if len(compact(self.dump())) > MAX_SPEC_CHARACTERS:
            raise ValueError(f"it is longer than {MAX_SPEC_CHARACTERS:,} characters; shorten it")
        _, segments, query = self.url_parts
        if any(set("{}") & set(_PLACEHOLDER.sub("", part)) for part in (*segments, *query)):
            raise ValueError("a slot in `url` must look like {name}")
        named = [(name, text) for name, _, text in (pair.partition("=") for pair in query)]
        if any("{" in name for name, _ in named):
            raise ValueError("the name of a query parameter cannot be a slot; write name={slot}")
        if self.method == "GET" and self.body is not None and self.body_type != "query":
            raise ValueError("GET carries no body; set `method`, or `bodyType: query`")
        if fixed := [name for name in self.headers or {} if name.lower() in FRAMING_HEADERS]:
            raise ValueError(f"the header {fixed[0]} cannot be set; leave it out")
        if any(path[0] in CREDENTIAL_ROOTS and len(path) != 2 for path in self.paths):
            raise ValueError("name a credential as {{secrets.NAME}} or {{env.NAME}}")
        refuse_literal_secrets([*named, *(self.params or {}).items()])
        refuse_literal_secrets((self.headers or {}).items())
        return self

    @property
    def url_parts(self) -> tuple[str, list[str], list[str]]:
        """The origin, and the templates of the path's segments and of the query's pairs."""
        found = _URL.fullmatch(_SLOT.sub(r"{{\1}}", self.url))
        try:
            url = httpx.URL(found[1] if found else "")
        except (httpx.InvalidURL, UnicodeError):
            url = httpx.URL("")
        if not found or not url.raw_host or not 0 <= (url.port or 0) < 2**16:
            raise ValueError(
                "the URL must be like https://host/path/{slot}?name={slot}, with no space, "
                "password or #, and no slot before the path"
            )
        origin = f"{url.scheme}://{url.netloc.decode()}"
        return origin, (found[2] or "/").split("/"), found[3].split("&") if found[3] else []

    @property
    def slots(self) -> set[Path]:
        _, segments, query = self.url_parts
        return paths_in([segments, query])

    @property
    def paths(self) -> set[Path]:
        """The paths of the arguments and credentials that the request reads."""
        open_slots = {path for path in self.slots if path[0] not in (self.params or {})}
        return open_slots | paths_in([self.params, self.headers, self.body])


def refuse_literal_secrets(fields: Iterable[tuple[str, Json]]) -> None:
    """Rejects literal secrets, since developers see the spec and the audit trail keeps it."""
    for name, value in fields:
        if _HOLDS_A_SECRET.search(name) and value and isinstance(value, str) and "{{" not in value:
            raise ValueError(
                f"`{name[:64]}` would be kept in the clear. Store it under `credentials`, "
                "and write {{secrets.NAME}} here"
            )
