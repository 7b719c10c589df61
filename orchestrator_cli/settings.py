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

    public_url: Annotated[str, Field(pattern=r"^https?://\S+$")] | None = Field(
        None,
        description="The address at which people and agents reach the API, and to which links in "
        "messages lead. By default, the address that it listens on.",
    )
    secret_key: Annotated[SecretStr, Field(min_length=32)] | None = Field(
        None,
        description="At least 32 characters. It encrypts stored secrets, and signs audit "
        "checkpoints and requests to agents. Keep it apart from database backups. "
        "`serve` generates one.",
    )
    old_secret_keys: SecretStr | None = Field(
        None,
        description="Earlier secret keys, separated by commas. They open what was stored before "
        "the key changed.",
    )
    admin_token: SecretStr | None = Field(
        None,
        description="The first administrator's token. If it is unset, one is generated and shown.",
    )
    database_url: SecretStr | None = Field(
        None,
        description="`postgresql://USER:PASSWORD@HOST/NAME`, with parameters such as `sslmode`. "
        "If it is unset, `serve` runs its own PostgreSQL.",
    )
    database_direct_url: SecretStr | None = Field(
        None,
        description="The same database without the connection pooler, if "
        "`ORCHESTRATOR_DATABASE_URL` names one.",
    )
    database_timeout_seconds: Annotated[float, Field(ge=1, le=3600)] = Field(
        TIMEOUT_SECONDS, description="How long an SQL statement may take."
    )
    temporal_address: str | None = Field(
        None, description="`HOST:PORT`. If it is unset, `serve` runs its own Temporal."
    )
    temporal_namespace: str = Field(
        "default", description="The namespace that all `api` and `worker` processes share."
    )
    temporal_api_key: SecretStr | None = Field(
        None, description="An API key, such as one for Temporal Cloud. It turns TLS on."
    )
    temporal_tls: bool = Field(
        False,
        description="Connects with TLS. Setting an API key or a certificate file does so too.",
    )
    temporal_tls_ca: FilePath | None = Field(
        None, description="The certificate file of a private authority."
    )
    temporal_tls_cert: FilePath | None = Field(
        None, description="The client's certificate file, for mutual TLS."
    )
    temporal_tls_key: FilePath | None = Field(
        None, description="The file with that certificate's private key."
    )
    vault_url: Annotated[str, Field(pattern=r"^https?://\S+$")] | None = Field(
        None, description="A Vault server, in which credentials are looked for first."
    )
    vault_token: SecretStr | None = Field(None, description="The token for that server.")
    vault_mount: str = Field("secret", description="The mount of Vault's key-value engine.")
    credential_env: str = Field(
        "",
        description="The environment variables that may serve as credentials, separated by "
        "commas: `NAME` for the default tenant, `TENANT:NAME` for another, or "
        "`*:NAME` for all.",
    )
    mcp_config: Path | None = Field(
        None,
        description="A JSON file of MCP servers. It is the only way to declare a stdio server.",
    )
    docker_host: Annotated[str, Field(pattern=r"^(unix:///\S+|tcp://[^\s/]+)$")] | None = Field(
        None,
        description="The Docker engine that runs agents' containers: "
        "`unix:///var/run/docker.sock`, or `tcp://HOST:PORT` without TLS. If it is "
        "unset, no containers run.",
    )
    docker_registries: str | None = Field(
        None,
        description="Where images may come from, separated by commas, such as `ghcr.io/my-org`. "
        "Required with a Docker engine.",
    )
    docker_config: FilePath | None = Field(
        None,
        description="A `config.json` as `docker login` writes it, for private images. A "
        "credential helper that it names must be on the `PATH` of the API and the "
        "workers.",
    )
    docker_network: str | None = Field(
        None,
        description="A Docker network that the orchestrator is on too. Without one, each "
        "container's port is published on 127.0.0.1, which suits one machine that you "
        "trust.",
    )
    docker_keep_seconds: Annotated[float, Field(gt=0, le=30 * 86_400)] = Field(
        600, description="How long an unused container is kept, with its log."
    )
    metrics_token: Annotated[SecretStr, Field(min_length=16)] | None = Field(
        None,
        description="The bearer token for `/metrics`, of at least 16 characters. Without it, "
        "nobody can read the metrics.",
    )
    allowed_origins: str = Field(
        "", description="The origins whose web pages may call the API, separated by commas."
    )
    outbound_allow: str = Field(
        "",
        description="The hosts and address ranges that the orchestrator may send requests to, "
        "separated by commas. If it is set, all others are refused.",
    )
    outbound_deny: str = Field(
        "", description="The hosts and address ranges that it never sends requests to."
    )
    a2a_push_allow: str = Field(
        "",
        description="Hosts that may receive A2A push notifications although they are private or "
        "use plain HTTP.",
    )
    requests_per_minute: Annotated[int, Field(ge=1, le=MAX_CALLS)] | None = Field(
        None,
        description="How many requests each account, agent key, client connection or delegation "
        "may send. If it is unset, there is no limit.",
    )
    oauth_requests_per_minute: Annotated[int, Field(ge=1, le=MAX_CALLS)] = Field(
        300, description="How many requests one address may send to each endpoint under `/oauth/`."
    )
    max_running: Annotated[int, Field(ge=1)] = Field(
        1000,
        description="How many runs may work at once. Runs that are queued, paused or waiting for "
        "a person do not count.",
    )
    artifact_max_mib: Annotated[int, Field(ge=1, le=50_000)] = Field(
        512, description="The largest file that can be stored, in MiB."
    )
    artifact_quota_mib: Annotated[int, Field(ge=1, le=2**30)] = Field(
        10_240, description="How much one user may upload in all, in MiB."
    )
    s3_bucket: Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{3,255}$")] | None = Field(
        None,
        description="An existing private bucket for files. If it is unset, files are kept in "
        "PostgreSQL.",
    )
    s3_endpoint_url: Annotated[str, Field(pattern=r"^https?://[\w.:\[\]-]+(/\S*)?$")] | None = (
        Field(
            None,
            description="The address of an S3-compatible service. Leave it unset for Amazon S3.",
        )
    )
    s3_region: Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9-]{0,60}[A-Za-z0-9]$")] | None = (
        Field(None, description="The bucket's region.")
    )
    s3_access_key_id: str | None = Field(
        None,
        description="Without it, the AWS SDK looks for credentials in its usual places, such as "
        "the pod's role.",
    )
    s3_secret_access_key: SecretStr | None = Field(
        None, description="The secret of that access key."
    )
    log_level: Literal["debug", "info", "warning", "error"] | None = Field(
        None, description="By default `warning` for `serve`, and `info` for `api` and `worker`."
    )
    log_format: Literal["json", "text"] | None = Field(
        None, description="By default `text` on a terminal, and otherwise `json`."
    )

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
