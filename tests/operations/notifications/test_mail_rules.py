"""The rules for a mail's connection, text, address and reminders, without an orchestrator."""

from datetime import UTC, datetime, timedelta

import pytest

from orchestrator.domain.model import is_email_address
from orchestrator.engine.surfaces.tables import Kind, Surface
from orchestrator.identity.oidc.accounts import read_provider_claims
from orchestrator.identity.oidc.spec import IdentityProviderSpec
from orchestrator.identity.tables import User, UserSpec
from orchestrator.infra.clients import http
from orchestrator.infra.clients.addresses import AddressRules, entries
from orchestrator.operations.notifications.channels import Batch, Message
from orchestrator.operations.notifications.mail import smtp
from orchestrator.operations.notifications.mail.message import compose
from orchestrator.operations.notifications.mail.tables import MailServerSpec
from orchestrator.operations.notifications.recipients import next_reminder
from orchestrator.operations.notifications.tables import Reason
from tests.support.smtp_server import SENDER, smtp_server

START = datetime(2030, 1, 1, tzinfo=UTC)
ADA = User(spec=UserSpec(id="ada", roles=["user"], email="ada@example.com"))
URL = "https://orchestrator.example.com"


def mail_about(*messages):
    return compose(SENDER, Batch("msg_1", START, ADA, None, list(messages)), URL)


async def send(server, **changes):
    return await smtp.send(MailServerSpec(**server.settings | changes), mail_about())


@pytest.mark.parametrize("security", ["starttls", "tls", "none"])
async def test_each_kind_of_connection_delivers(tmp_path, security):
    with smtp_server(tmp_path, security) as server:
        assert (await send(server)).error is None
        assert server.unread() == {"ada": 1}


@pytest.mark.parametrize("security", ["starttls", "tls"])
@pytest.mark.parametrize("change", [{"caCertificate": None}, {"host": "127.0.0.1"}])
async def test_a_server_that_cannot_prove_its_name_gets_nothing(tmp_path, security, change):
    with smtp_server(tmp_path, security) as server:
        outcome = await send(server, **change)
        assert (outcome.error, outcome.is_final) == ("tls_failed", False)
        assert (server.passwords, server.unread()) == ([], {})


async def test_a_server_that_offers_no_starttls_gets_no_password(tmp_path):
    with smtp_server(tmp_path, "none") as server:
        outcome = await send(server, security="starttls", username="a", password="b")
        assert (outcome.error, server.passwords, server.unread()) == ("tls_failed", [], {})


async def test_a_missing_password_is_not_blamed_on_the_recipient(tmp_path):
    with smtp_server(tmp_path) as server:
        outcome = await send(server, username=None, password=None)
        assert (outcome.error, outcome.is_final) == ("authentication_failed", False)


async def test_the_address_rules_apply_to_the_host(tmp_path, monkeypatch):
    monkeypatch.setattr(http, "_rules", AddressRules(deny=entries("127.0.0.0/8, ::1")))
    with smtp_server(tmp_path) as server:
        assert ((await send(server)).error, server.unread()) == ("address_refused", {})


def test_a_name_adds_no_header_line_or_link():
    name = "é\r\nBcc: x@example.com\n\u202e https://a.example www.b.example"
    surface = Surface(kind=Kind.AGENT, chain=[name], user_id=name * 50, expires_at=START)

    mail = mail_about(Message(Reason.OPENED, surface, f"{URL}/surfaces/1", True))

    assert mail["Subject"] == "A question waits for your answer"
    assert "example" not in str(
        [v for k, v in mail.items() if k not in ("From", "To", "Message-ID")]
    )
    text = mail.get_content()
    assert text.splitlines()[1] == (
        "  Agents: é⟨U+000D⟩⟨U+000A⟩Bcc: x@example.com⟨U+000A⟩⟨U+202E⟩ "
        "https: //a.example www .b.example"
    )
    assert (text.count("://"), len(text.splitlines())) == (1, 7)
    assert mail.as_bytes().isascii()


@pytest.mark.parametrize(
    ("text", "is_address"),
    [
        ("o'hara+approvals@mail.example.com", True),
        ("ada@example.com\n", False),
        ("Ada <ada@example.com>", False),
        ("=?utf-8?q?bo?=@example.com", False),
        ("ada..b@example.com", False),
        ("adé@example.com", False),
        ("ada", False),
    ],
)
def test_an_address_is_one_plain_mailbox(text, is_address):
    assert is_email_address(text) is is_address


@pytest.mark.parametrize(
    ("claims", "set_by_admin", "address"),
    [
        ({"email_verified": True}, None, "bo@example.com"),
        ({"xms_edov": "1"}, None, "bo@example.com"),
        ({"email_verified": True}, "set@example.com", "set@example.com"),
        ({"email_verified": False}, None, None),
        ({}, None, None),
        ({"email_verified": True, "email": "bo@example.com\r\nBcc: x"}, None, None),
    ],
)
def test_company_sign_in_gives_only_a_verified_address(claims, set_by_admin, address):
    provider = IdentityProviderSpec(
        name="Company", issuer="https://login.example.com", client_id="a", user_claim="sub"
    )
    vouched = read_provider_claims(provider, {"iat": 0, "email": "bo@example.com", **claims})
    spec = UserSpec(id="bo", roles=["user"], email=set_by_admin)

    assert User(spec=spec, vouched=vouched).email == address


@pytest.mark.parametrize(
    ("hours", "before", "reminded_at"),
    [(168, [24, 1], [144, 167]), (25, [24, 1], [24]), (1, [24, 1], [0.5]), (168, [], [])],
)
def test_reminders_come_in_the_second_half_of_the_wait(hours, before, reminded_at):
    expires, moment, moments = START + timedelta(hours=hours), START, []
    while moment := next_reminder(START, expires, [each * 3600 for each in before], moment):
        moments.append((moment - START) / timedelta(hours=1))

    assert moments == reminded_at
