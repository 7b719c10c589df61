"""Connects to PostgreSQL and Temporal at start-up, and explains any failure."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import cache
from typing import TypeVar

import asyncpg
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client, TLSConfig
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode

from orchestrator.infra.db.database import Database, is_outage
from orchestrator.infra.db.urls import parse_url
from orchestrator_cli.settings import Settings, StartupError

logger = logging.getLogger(__name__)

T = TypeVar("T")

# PostgreSQL and Temporal may be starting at the same time as this process.
_RETRY_SECONDS = 10


@asynccontextmanager
async def postgres(settings: Settings) -> AsyncIterator[Database]:
    direct_url = settings.database_direct_url and settings.database_direct_url.get_secret_value()
    url = settings.required("database_url", "postgresql://USER:PASSWORD@HOST/NAME")
    if any(parse_url(each).requires_channel_binding for each in (url, direct_url) if each):
        logger.warning(
            "The PostgreSQL driver has no channel binding, so it verifies the server's certificate "
            "and name instead. Replace `channel_binding=require` with `sslmode=verify-full` to "
            "accept this and end this warning."
        )
    database = Database(url, direct_url or None, settings.database_timeout_seconds)
    await _check_connection(database.connect, "ORCHESTRATOR_DATABASE_URL")
    if direct_url:
        await _check_connection(database.connect_directly, "ORCHESTRATOR_DATABASE_DIRECT_URL")
    try:
        yield database
    except Exception as error:
        if not is_outage(error):
            raise
        raise _unusable(getattr(error, "orig", error), "ORCHESTRATOR_DATABASE_URL") from None
    finally:
        await database.close()


async def _check_connection(
    connect: Callable[[], Awaitable[asyncpg.Connection]], setting: str
) -> None:
    try:
        (await _with_retries(connect, is_outage)).terminate()
    except Exception as error:
        raise _unusable(error, setting) from None


def _unusable(cause: BaseException, setting: str) -> StartupError:
    return StartupError(
        f"PostgreSQL cannot be used: {cause}. Check that it runs and takes writes, "
        f"and check {setting}."
    )


def _is_worth_logging(record: logging.LogRecord) -> bool:
    vars(record).pop("temporal_log", None)  # an object that would be printed as its address
    # This warns of a long workflow task, and ours last as long as an agent or a tool takes.
    return "[TMPRL1104]" not in record.getMessage()


@cache
def _runtime() -> Runtime:
    """Sends the logs of Temporal's core to ours.

    By default it prints them to standard output. If that is a pipe that nobody reads, a burst of
    warnings fills it and blocks the threads that make every call to Temporal.
    """
    core_logger = logging.getLogger("temporalio.core")
    core_logger.addFilter(_is_worth_logging)
    forwarding = LogForwardingConfig(
        core_logger, append_target_to_name=False, prepend_target_on_message=False
    )
    logs = replace(LoggingConfig.default, forwarding=forwarding)
    return Runtime(telemetry=TelemetryConfig(logging=logs))


async def connect_to_temporal(settings: Settings, address: str) -> Client:
    """Tries once, and checks that the namespace opens."""
    key = settings.temporal_api_key
    files = (settings.temporal_tls_ca, settings.temporal_tls_cert, settings.temporal_tls_key)
    ca, certificate, private_key = (file.read_bytes() if file else None for file in files)
    tls = TLSConfig(server_root_ca_cert=ca, client_cert=certificate, client_private_key=private_key)
    client = await Client.connect(
        address,
        namespace=settings.temporal_namespace,
        api_key=key.get_secret_value() if key else None,
        tls=tls if settings.temporal_tls or key or any(files) else False,
        runtime=_runtime(),
    )
    request = DescribeNamespaceRequest(namespace=settings.temporal_namespace)
    await client.workflow_service.describe_namespace(request)
    return client


async def temporal(settings: Settings) -> Client:
    address = settings.required("temporal_address", "temporal:7233")
    try:
        return await _with_retries(
            lambda: connect_to_temporal(settings, address),
            lambda error: isinstance(error, RuntimeError | RPCError),
        )
    except (RuntimeError, RPCError, ValueError) as error:
        raise StartupError(
            f"Temporal at {address} cannot be used: {error}. Check that it runs, and check "
            "ORCHESTRATOR_TEMPORAL_ADDRESS and ORCHESTRATOR_TEMPORAL_NAMESPACE."
        ) from None


async def _with_retries(
    connect: Callable[[], Awaitable[T]], is_transient: Callable[[Exception], bool]
) -> T:
    deadline = time.monotonic() + _RETRY_SECONDS
    while True:
        try:
            return await connect()
        except Exception as error:
            if not is_transient(error) or time.monotonic() > deadline:
                raise
        await asyncio.sleep(0.25)


def is_temporal_outage(error: Exception) -> bool:
    transient = (
        RPCStatusCode.UNAVAILABLE,
        RPCStatusCode.DEADLINE_EXCEEDED,
        RPCStatusCode.CANCELLED,
        RPCStatusCode.RESOURCE_EXHAUSTED,
    )
    return isinstance(error, RPCError) and error.status in transient
