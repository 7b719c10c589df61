"""Settings from environment variables. An empty variable counts as unset."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, FilePath, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from orchestrator.domain.origins import parse_origins
from orchestrator.domain.rate_limits import MAX_CALLS
from orchestrator.infra.clients import addresses
from orchestrator.infra.db.database import TIMEOUT_SECONDS
from orchestrator.infra.db.urls import parse_url

PREFIX = "ORCHESTRATOR_"


class StartupError(Exception):
    """Its message names the cause and the remedy."""


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True)

    public_url: Annotated[str, Field(pattern=r"^https?://\S+$")] | None = None
    secret_key: Annotated[SecretStr, Field(min_length=32)] | None = None
    old_secret_keys: SecretStr | None = None
    admin_token: SecretStr | None = None
    database_url: SecretStr | None = None
    database_direct_url: SecretStr | None = None
    database_timeout_seconds: Annotated[float, Field(ge=1, le=3600)] = TIMEOUT_SECONDS
    temporal_address: str | None = None
    temporal_namespace: str = "default"
    temporal_api_key: SecretStr | None = None
    temporal_tls: bool = False
    temporal_tls_ca: FilePath | None = None
    temporal_tls_cert: FilePath | None = None
    temporal_tls_key: FilePath | None = None
    vault_url: Annotated[str, Field(pattern=r"^https?://\S+$")] | None = None
    vault_token: SecretStr | None = None
    vault_mount: str = "secret"
    credential_env: str = ""
    mcp_config: Path | None = None
    docker_host: Annotated[str, Field(pattern=r"^(unix:///\S+|tcp://[^\s/]+)$")] | None = None
    docker_registries: str | None = None
    docker_config: FilePath | None = None
    docker_network: str | None = None
    docker_keep_seconds: Annotated[float, Field(gt=0, le=30 * 86_400)] = 600
    metrics_token: Annotated[SecretStr, Field(min_length=16)] | None = None
    allowed_origins: str = ""
    outbound_allow: str = ""
    outbound_deny: str = ""
    a2a_push_allow: str = ""
    requests_per_minute: Annotated[int, Field(ge=1, le=MAX_CALLS)] | None = None
    oauth_requests_per_minute: Annotated[int, Field(ge=1, le=MAX_CALLS)] = 300
    max_running: Annotated[int, Field(ge=1)] = 1000
    artifact_max_mib: Annotated[int, Field(ge=1, le=50_000)] = 512
    artifact_quota_mib: Annotated[int, Field(ge=1, le=2**30)] = 10_240
    s3_bucket: Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{3,255}$")] | None = None
    s3_endpoint_url: Annotated[str, Field(pattern=r"^https?://[\w.:\[\]-]+(/\S*)?$")] | None = None
    s3_region: Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9-]{0,60}[A-Za-z0-9]$")] | None = (
        None
    )
    s3_access_key_id: str | None = None
    s3_secret_access_key: SecretStr | None = None
    log_level: Literal["debug", "info", "warning", "error"] | None = None
    log_format: Literal["json", "text"] | None = None

    @field_validator("log_level", "log_format", mode="before")
    @classmethod
    def _in_any_case(cls, word: str | None) -> str | None:
        return word and word.strip().lower()

    @field_validator("database_url", "database_direct_url")
    @classmethod
    def _plain_postgres_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url is None:
            return None
        scheme, separator, rest = url.get_secret_value().partition("://")
        if not separator or scheme.partition("+")[0] not in ("postgres", "postgresql"):
            raise ValueError("it must look like postgresql://USER:PASSWORD@HOST:5432/DATABASE")
        parse_url(url.get_secret_value())
        return SecretStr(f"postgresql://{rest}")

    @field_validator("admin_token", "vault_token", "metrics_token")
    @classmethod
    def _fits_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        text = token.get_secret_value() if token else ""
        if token and not (text.isascii() and text.isprintable() and " " not in text):
            raise ValueError("it may hold only ASCII letters, digits and punctuation")
        return token

    @field_validator("old_secret_keys")
    @classmethod
    def _whole_keys(cls, keys: SecretStr | None) -> SecretStr | None:
        for key in listed(keys):
            if not re.fullmatch(r"retired:[0-9a-f]{64}|(?!retired:).{32,}", key):
                raise ValueError(
                    "each entry between commas must be a key of at least 32 characters, "
                    "or a whole `retired:…` entry as the log gave it"
                )
        return keys

    @field_validator("allowed_origins")
    @classmethod
    def _lists_origins(cls, text: str) -> str:
        parse_origins(text)
        return text

    @field_validator("outbound_allow", "outbound_deny", "a2a_push_allow")
    @classmethod
    def _lists_addresses(cls, text: str) -> str:
        addresses.entries(text)
        return text

    @property
    def address_rules(self) -> addresses.AddressRules:
        allow, deny = map(addresses.entries, (self.outbound_allow, self.outbound_deny))
        return addresses.AddressRules(allow, deny)

    def required(self, name: str, example: str) -> str:
        value = getattr(self, name)
        if value is None:
            raise StartupError(f"Set {PREFIX}{name.upper()}, for example to {example}.")
        return value.get_secret_value() if isinstance(value, SecretStr) else str(value)


def listed(entries: SecretStr | None) -> list[str]:
    text = entries.get_secret_value() if entries else ""
    return [entry.strip() for entry in text.split(",") if entry.strip()]


def from_environment() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        complaints = (
            f"{PREFIX}{str(each['loc'][0]).upper()} is not usable: "
            f"{each['msg'].removeprefix('Value error, ')}."
            for each in error.errors()
        )
        raise StartupError("\n".join(complaints)) from None
