"""A real SMTP server on loopback. By default it insists on STARTTLS and a password."""

import asyncio
import ssl
import threading
from collections import defaultdict
from contextlib import contextmanager
from email import message_from_bytes, policy
from queue import Queue

from aiosmtpd.smtp import SMTP, AuthResult

from tests.infra.clients.test_transport import certificate_for_localhost
from tests.support.stack import WAIT

USERNAME, PASSWORD = "orchestrator", "correct horse battery"
SENDER = "approvals@example.com"


class Mailboxes:
    """Each address gives its scripted refusals first, at RCPT or after DATA."""

    def __init__(self):
        self.refuse_recipient, self.refuse_data = defaultdict(list), defaultdict(list)
        self.refused_mails, self.passwords = [], []
        self.settings = {}
        """The fields of a mail server resource that sends here."""
        self._mails = {}

    def of(self, name):
        return self._mails.setdefault(name, Queue())

    def next(self, name):
        return self.of(name).get(timeout=WAIT)

    def unread(self):
        return {name: mails.qsize() for name, mails in self._mails.items() if mails.qsize()}

    def authenticate(self, server, session, envelope, mechanism, given):
        self.passwords.append(given.password.decode())
        is_right = (given.login.decode(), given.password.decode()) == (USERNAME, PASSWORD)
        return AuthResult(success=is_right, handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if refusals := self.refuse_recipient[address.partition("@")[0]]:
            return refusals.pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        (address,) = envelope.rcpt_tos
        name = address.partition("@")[0]
        mail = message_from_bytes(envelope.content, policy=policy.default)
        if refusals := self.refuse_data[name]:
            self.refused_mails.append(mail)
            return refusals.pop(0)
        self.of(name).put(mail)
        return "250 OK"


@contextmanager
def smtp_server(folder, security="starttls"):
    both = certificate_for_localhost(folder / "smtp.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(both)
    mailboxes, loop = Mailboxes(), asyncio.new_event_loop()
    # aiosmtpd counts only STARTTLS as encryption. Without TLS it takes a password all the same.
    options = {"auth_require_tls": False}
    if security == "starttls":
        options = {"tls_context": tls, "require_starttls": True, "auth_required": True}

    def session():
        login = mailboxes.authenticate
        return SMTP(mailboxes, hostname="localhost", authenticator=login, loop=loop, **options)

    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    listening = loop.create_server(session, "127.0.0.1", 0, ssl=tls if security == "tls" else None)
    server = asyncio.run_coroutine_threadsafe(listening, loop).result()
    mailboxes.settings = {
        "name": "mail",
        "host": "localhost",
        "port": server.sockets[0].getsockname()[1],
        "security": security,
        "sender": SENDER,
        "caCertificate": both.read_text().partition("-----BEGIN PRIVATE")[0],
    }
    if security != "none":
        mailboxes.settings |= {"username": USERNAME, "password": PASSWORD}

    async def stop():
        server.close()
        sessions = asyncio.all_tasks() - {asyncio.current_task()}
        for task in sessions:
            task.cancel()
        await asyncio.gather(*sessions, return_exceptions=True)

    try:
        yield mailboxes
    finally:
        asyncio.run_coroutine_threadsafe(stop(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
