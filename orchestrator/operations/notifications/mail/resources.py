"""The mail server resource."""

import re
from ipaddress import ip_address

from orchestrator.domain.errors import Invalid
from orchestrator.identity.tables import User
from orchestrator.infra.db.database import Tx
from orchestrator.infra.keyring import Keyring
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import in_tenant
from orchestrator.operations.notifications.channels import Batch, Channel, Outcome
from orchestrator.operations.notifications.mail.tables import MailServer, MailServerSpec

_HOST_NAME = re.compile(r"([A-Za-z0-9_-]{1,63}\.)*[A-Za-z0-9_-]{1,63}")


class MailServers(Channel[MailServerSpec, MailServer]):
    name = "mailServers"
    noun = "mail server"
    spec = MailServerSpec
    table = MailServer
    secret_fields = ("password",)
    address_fields = ("host",)
    batch_size = 1000
    how_to_reach = "Set that user's `email`, or choose another `userId`."

    def __init__(self, keyring: Keyring, public_url: str):
        self._keyring = keyring
        self._public_url = public_url

    async def resolve(self, change: Change, spec: MailServerSpec) -> MailServerSpec:
        if not _is_host(spec.host):
            raise Invalid(
                "`host` must be a name or an IP address alone, such as smtp.example.com.",
                place=["host"],
            )
        if (spec.username is None) != (spec.password is None):
            missing = "password" if spec.username else "username"
            raise Invalid("Give both `username` and `password`, or neither.", place=[missing])
        if spec.password and spec.security == "none":
            raise Invalid(
                "A password is never sent unencrypted. Set `security` to starttls or tls.",
                place=["security"],
            )
        if spec.ca_certificate is not None:
            _require_certificate(spec.ca_certificate)
        return spec

    async def saving(
        self, change: Change, row: MailServer, before: MailServerSpec | None
    ) -> str | None:
        others = in_tenant(MailServer, change.tenant_id).where(MailServer.id != row.id)
        if before is None and (other := await change.tx.scalar(others)):
            raise Invalid(
                f"A tenant has one mail server, or everyone would be told twice. "
                f"Change or delete {other.key!r}."
            )
        return await super().saving(change, row, before)

    async def reachable(self, tx: Tx, row: MailServer, users: list[User]) -> list[User]:
        return [user for user in users if user.email]

    def pause_seconds(self, row: MailServer) -> float:
        return row.spec.digest_seconds

    async def send(self, row: MailServer, batch: Batch) -> Outcome:
        # Imported here, so that a server without mail does not load them.
        from orchestrator.operations.notifications.mail import message, smtp

        spec = row.spec.model_copy(update=self._keyring.unseal(row.secrets))
        return await smtp.send(spec, message.compose(spec.sender, batch, self._public_url))


def _is_host(text: str) -> bool:
    try:
        ip_address(text)
    except ValueError:
        return bool(_HOST_NAME.fullmatch(text))
    return True


def _require_certificate(pem: str) -> None:
    from orchestrator.operations.notifications.mail import smtp

    if "PRIVATE KEY" in pem:
        raise Invalid("Remove the private key from `caCertificate`.", place=["caCertificate"])
    try:
        smtp.tls_context(pem)
    except (OSError, ValueError, TypeError):
        raise Invalid(
            "`caCertificate` must be in PEM, beginning with -----BEGIN CERTIFICATE-----.",
            place=["caCertificate"],
        ) from None
