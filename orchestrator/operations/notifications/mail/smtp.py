"""Sends one mail to one recipient, and says whether a refusal is worth another attempt."""

import asyncio
import socket
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from email.message import EmailMessage
from functools import lru_cache

import aiosmtplib
import httpx

from orchestrator.infra.clients.address_guard import find_address_refusal
from orchestrator.infra.clients.http import CONNECT_SECONDS, dialler
from orchestrator.operations.notifications.channels import Outcome
from orchestrator.operations.notifications.mail.tables import MailServerSpec

_TIMEOUT_SECONDS = 60
_QUIT_SECONDS = 2
_AUTHENTICATION_REQUIRED = 530


@lru_cache(maxsize=32)
def tls_context(ca_certificate: str | None) -> ssl.SSLContext:
    if ca_certificate is None:
        return httpx.create_ssl_context()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=ca_certificate)
    return context


async def send(server: MailServerSpec, mail: EmailMessage) -> Outcome:
    client = aiosmtplib.SMTP(
        hostname=server.host,
        use_tls=server.security == "tls",
        start_tls=False,
        tls_context=tls_context(server.ca_certificate),
    )
    # What an error without a more exact code means at the current step.
    failure = "unreachable"
    with closing(client):
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                await _connect(client, server.host, server.effective_port)
                if server.security == "starttls":
                    failure = "tls_failed"
                    await client.starttls()
                if server.username and server.password:
                    failure = "authentication_failed"
                    await client.login(server.username, server.password)
                failure = "no_valid_answer"
                await client.send_message(mail)
        except (aiosmtplib.SMTPException, httpx.TransportError, OSError) as error:
            return _outcome_of(error, failure)
        # The mail is accepted, whatever becomes of the goodbye.
        with suppress(aiosmtplib.SMTPException, OSError):
            await client.quit(timeout=_QUIT_SECONDS)
    return Outcome(aiosmtplib.SMTPStatus.completed)


async def _connect(client: aiosmtplib.SMTP, host: str, port: int) -> None:
    """The client gets a socket to the address that the rules allowed, and the name for TLS."""

    async def open_at(address: str) -> socket.socket:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        with _closed_on_error(socket.socket(family)) as connection:
            connection.setblocking(False)
            await asyncio.get_running_loop().sock_connect(connection, (address, port))
            return connection

    opened = await dialler().dial(host, port, CONNECT_SECONDS, open_at)
    with _closed_on_error(opened):
        await client.connect(sock=opened)


@contextmanager
def _closed_on_error(connection: socket.socket) -> Iterator[socket.socket]:
    try:
        yield connection
    except BaseException:
        connection.close()
        raise


def _outcome_of(error: BaseException, failure: str) -> Outcome:
    """Only a refusal of this recipient or this mail is final. The settings may yet be mended."""
    if isinstance(error, aiosmtplib.SMTPRecipientsRefused):
        error = error.recipients[0]
    code = error.code if isinstance(error, aiosmtplib.SMTPResponseException) else None
    is_permanent = code is not None and code >= 500
    if code == _AUTHENTICATION_REQUIRED:
        return Outcome(code, "authentication_failed")
    if isinstance(error, aiosmtplib.SMTPRecipientRefused):
        return Outcome(code, "recipient_refused", is_final=is_permanent)
    if isinstance(error, aiosmtplib.SMTPDataError):
        return Outcome(code, "message_refused", is_final=is_permanent)
    if isinstance(error, aiosmtplib.SMTPSenderRefused):
        return Outcome(code, "sender_refused")
    if isinstance(error, TimeoutError | httpx.TimeoutException):
        return Outcome(error="timeout")
    if find_address_refusal(error):
        return Outcome(error="address_refused")
    if any(isinstance(each, ssl.SSLError) for each in (error, error.__cause__)):
        return Outcome(error="tls_failed")
    return Outcome(code, failure)
