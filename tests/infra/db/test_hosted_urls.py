"""Database URLs as hosted PostgreSQL hands them out, against a real server behind TLS."""

import asyncio
import ssl
import subprocess
from contextlib import suppress
from urllib.parse import urlsplit

import pytest
from pydantic import ValidationError

from orchestrator.infra.db.connections import connect
from orchestrator.infra.db.errors import DatabaseUnavailable
from orchestrator.infra.db.urls import parse_url
from orchestrator_cli import backups
from orchestrator_cli.embedded import Postgres
from orchestrator_cli.settings import Settings

VERIFIED = [
    "sslmode=require&channel_binding=require",
    "sslmode=verify-full&sslrootcert=system",
    "sslrootcert=system&connect_timeout=10",
    "sslmode=verify-full",
    "sslmode=require&sslaccept=strict",
]
ENCRYPTED = [
    "sslmode=require&supa=base-pooler.x&pgbouncer=true&connection_limit=1&schema=public",
    "ssl=true&keepalives=1&keepalives_idle=30&gssencmode=disable&channel_binding=prefer",
    "sslmode=require&connect_timeout=0&options=-c%20work_mem%3D8MB",
]


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=db "
    command += "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem"


@pytest.fixture
def plain_url(serve):
    return Postgres(serve.data_dir).url_while_another_runs_it()


@pytest.fixture
async def hosted(plain_url, certificate):
    """The URL of a proxy that takes only TLS, as hosted services put before their servers."""
    port = urlsplit(plain_url).port
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_name("key.pem"))

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def relay(reader, writer):
        with suppress(OSError):
            if await reader.readexactly(8) == bytes.fromhex("0000000804d2162f"):
                writer.write(b"S")
                await writer.start_tls(context)
                answers, requests = await asyncio.open_connection("127.0.0.1", port)
                await asyncio.gather(copy(reader, requests), copy(answers, writer))
        writer.close()

    async with await asyncio.start_server(relay, "127.0.0.1") as proxy:
        yield plain_url.replace(f":{port}/", f":{proxy.sockets[0].getsockname()[1]}/")


@pytest.mark.parametrize("query", VERIFIED + ENCRYPTED)
async def test_a_hosted_url_connects(hosted, certificate, monkeypatch, query):
    if query in VERIFIED:
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))

    connection = await connect(f"{hosted}?{query}", 30)

    assert await connection.fetchval("show work_mem") == ("8MB" if "options" in query else "4MB")
    await connection.close()


@pytest.mark.parametrize("query", VERIFIED)
async def test_a_server_that_cannot_prove_its_name_is_refused(
    hosted, certificate, monkeypatch, query
):
    with pytest.raises(DatabaseUnavailable, match=r"not trusted.*`sslrootcert`"):
        await connect(f"{hosted}?{query}", 30)

    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with pytest.raises(DatabaseUnavailable, match="mismatch"):
        await connect(f"{hosted.replace('127.0.0.1', 'localhost')}?{query}", 30)


@pytest.mark.parametrize(
    "query",
    [
        *("gssencmode=require", "require_auth=scram-sha-256", "sslcertmode=require"),
        *("channel_binding=require&sslmode=disable", "sslrootcert=system&ssl=false"),
        *("channel_binding=yes", "connect_timeout=soon", "schema=other", "ssl=maybe"),
    ],
)
def test_what_cannot_be_given_is_refused_by_name(query):
    with pytest.raises(ValidationError, match=f"`{query.partition('=')[0]}"):
        Settings(database_url=f"postgres://db.example/shop?{query}")


def test_the_timeout_and_libpqs_variables_are_read(monkeypatch):
    monkeypatch.setenv("PGCHANNELBINDING", "require")

    url = parse_url("postgresql://db.example/shop?connect_timeout=15")

    assert (url.connect_seconds, url.parameters["sslmode"]) == (15, "verify-full")
    assert "channel_binding=require" in url.for_libpq


def test_a_backup_takes_the_same_url(plain_url, tmp_path):
    settings = Settings(database_url=f"{plain_url}?pgbouncer=true&connect_timeout=30")

    backups.save(settings, tmp_path, tmp_path / "backup")

    assert (tmp_path / "backup").read_bytes().startswith(b"PGDMP")


@pytest.mark.parametrize(
    "query", ["pgbouncer=true?sslmode=require", "keepalives=1;sslmode=require", "sslmode:require"]
)
def test_a_mistyped_demand_for_tls_is_refused(query):
    with pytest.raises(ValueError, match="name=value"):
        parse_url(f"postgresql://db/app?{query}")


@pytest.mark.parametrize("query", ["ssl=true", "sslaccept=accept_invalid_certs", "requiressl=0"])
def test_an_alias_does_not_weaken_the_environments_mode(monkeypatch, query):
    monkeypatch.setenv("PGSSLMODE", "verify-ca")

    assert parse_url(f"postgresql://db/app?{query}").parameters["sslmode"] == "verify-ca"


def test_the_environment_does_not_override_a_service_file(monkeypatch):
    monkeypatch.setenv("PGSSLMODE", "disable")

    assert parse_url("postgresql://db/app?service=main").parameters == {"service": "main"}
    assert parse_url("postgresql://db/app").parameters == {"sslmode": "disable"}
