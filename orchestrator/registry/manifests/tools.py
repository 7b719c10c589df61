"""The Pydantic models for the tools that a manifest uses."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, TypeAdapter, field_validator, model_validator

from orchestrator.domain.approvals import DAY
from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.model import Id, Model, Name, Prose
from orchestrator.infra.resources.fields import CredentialHeaders, Url
from orchestrator.registry.manifests.fields import Mapping, Version, WrittenShape, lower_case
from orchestrator.registry.tools.http.auth import Auth
from orchestrator.registry.tools.http.spec import RequestSpec, refuse_literal_secrets
from orchestrator.registry.tools.tables import RiskLevel

ToolName = Annotated[Name, StringConstraints(max_length=64)]
_OPTIONAL_SLOT = re.compile(r"(?<==)\{([\w-]+)\?\}")
_URL, _SERVER_NAME = TypeAdapter[str](Url), TypeAdapter[str](Name)


def lower_case_kind(entry: Json) -> Json:
    if isinstance(entry, dict) and "kind" in entry:
        return entry | {"kind": lower_case(entry["kind"])}
    return entry


class _OnServer(Model):
    kind: Literal["mcp"]
    server: str = Field(description="A registered server's name, or a URL.")
    headers: CredentialHeaders | None = None

    @property
    def url(self) -> str | None:
        return self.server if "://" in self.server else None

    @field_validator("server")
    @classmethod
    def _is_a_server(cls, server: str) -> str:
        return (_URL if "://" in server else _SERVER_NAME).validate_python(server)

    @model_validator(mode="after")
    def _refuse_literal_secrets(self) -> Self:
        refuse_literal_secrets((self.headers or {}).items())
        return self


class Renamed(Model):
    tool: ToolName
    name: ToolName | None = None
    description: Prose | None = None
    params: Mapping = Field({}, description="Arguments that the model neither sees nor sets.")


class McpTools(_OnServer):
    tools: list[Renamed] | None = Field(None, max_length=500, description="By default, all.")

    @field_validator("tools", mode="before", json_schema_input_type=list[str | Renamed] | None)
    @classmethod
    def _expand_bare_names(cls, tools: Json) -> Json:
        if not isinstance(tools, list):
            return tools
        return [tool if isinstance(tool, dict | Renamed) else {"tool": tool} for tool in tools]


class McpCall(_OnServer):
    name: ToolName
    params: Mapping = {}


class LocalTools(Model):
    kind: Literal["local"]
    tools: list[ToolName] = Field(min_length=1, max_length=128)


class LocalCall(Model):
    kind: Literal["local"]
    name: ToolName
    params: Mapping = {}


class _Defined(Model):
    """The fields shared by tools that the manifest defines and registers."""

    name: ToolName
    description: Prose | None = None
    timeout_ms: int | None = Field(None, gt=0, le=3_600_000)
    category: Name | None = None
    risk_level: RiskLevel | None = None
    idempotent: bool = False


class HttpTool(_Defined, RequestSpec):
    kind: Literal["http"]
    auth: Auth | None = None
    input_schema: WrittenShape | None = None

    @property
    def optional_slots(self) -> set[str]:
        """The query slots that are written `{name?}`."""
        return set(_OPTIONAL_SLOT.findall(self.url))

    @property
    def plain_url(self) -> str:
        return _OPTIONAL_SLOT.sub(r"{\1}", self.url)

    @property
    def url_parts(self) -> tuple[str, list[str], list[str]]:
        return RequestSpec.model_construct(url=self.plain_url).url_parts


class CallbackTool(_Defined):
    kind: Literal["callback"]
    url: Url
    input_schema: WrittenShape
    secret: Id = Field(description="The name of the credential that signs each request.")
    max_retries: int | None = Field(None, ge=0, le=5)


class CallbackCall(CallbackTool):
    params: Mapping = {}


class HandledTool(Model):
    kind: Literal["client"]
    name: ToolName
    description: Prose = ""
    input_schema: WrittenShape = {"type": "object"}
    timeout_ms: int = Field(DAY * 1000, gt=0, le=7 * DAY * 1000)


class ClientCall(HandledTool):
    params: Mapping = {}


class AgentReference(Model):
    agent: Id
    version: Version | None = None

    @model_validator(mode="before")
    @classmethod
    def _split_version(cls, body: Json) -> Json:
        return split_version(body, "agent")


class AgentTool(AgentReference):
    kind: Literal["agent"]


def split_version(body: Json, key: str) -> Json:
    """Splits the version from a reference such as `reviewer@3` or `reviewer@latest`."""
    if not isinstance(body, dict):
        return body
    plain: JsonObject = dict(body)
    if found := re.fullmatch(r"(.+)@(latest|\d[\dTZ:.-]*)", str(body.get(key))):
        plain[key], plain["version"] = found.groups()
    if plain.get("version") == "latest":
        del plain["version"]
    return plain


ToolEntry = McpTools | LocalTools | HttpTool | CallbackTool | HandledTool | AgentTool
CalledTool = McpCall | LocalCall | HttpTool | CallbackCall | ClientCall
