"""The audit stream resource."""

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Invalid
from orchestrator.domain.json import JsonObject
from orchestrator.domain.principals import Principal
from orchestrator.infra.clients.http import origin_of
from orchestrator.infra.keyring import Keyring
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import Resource, Standing, require_room
from orchestrator.operations.audit_positions import sealed_head
from orchestrator.operations.audit_streams.tables import AuditStream, AuditStreamSpec, Notice

MAX_STREAMS = 10
_OWN_HEADERS = ("content-type", "content-length", "content-encoding", "transfer-encoding")


class AuditStreamStanding(Standing):
    origin: str


class AuditStreams(Resource[AuditStreamSpec, AuditStream]):
    name = "auditStreams"
    noun = "audit stream"
    spec = AuditStreamSpec
    table = AuditStream
    standing = AuditStreamStanding
    # Some collectors take their token in the URL's path.
    secret_fields = ("url", "headers")
    fixed_fields = ("start_at",)
    affects_decisions = False

    def __init__(self, keyring: Keyring):
        self._keyring = keyring

    async def resolve(self, change: Change, spec: AuditStreamSpec) -> AuditStreamSpec:
        if not origin_of(spec.url or ""):
            raise Invalid(
                "`url` must be given, such as https://collector.example.com:4318.", place=["url"]
            )
        for header in spec.headers or {}:
            # Collectors of JSON Lines do not agree on its media type.
            may_choose = spec.format == "jsonl" and header.lower() == "content-type"
            if header.lower() in _OWN_HEADERS and not may_choose:
                raise Invalid(f"Each request sets `{header}` itself. Remove it.", place=["headers"])
        return spec.model_copy(update={"headers": spec.headers or None})

    async def saving(
        self, change: Change, row: AuditStream, before: AuditStreamSpec | None
    ) -> str | None:
        if before is None:
            await _initialise(change, row)
        row.origin = origin_of(self._keyring.unseal(row.secrets)["url"])
        # The change may be the remedy, so it is tried at once.
        row.next_attempt_at = None
        return None

    def announced(self, change: Change, row: AuditStream, action: str, event_id: str) -> None:
        if action == "created" or not (row.last_delivered_at or row.lease_id):
            return
        spec, secrets = row.spec, row.secrets
        if action != "deleted":
            old, new = change.edits.get((self.name, row.id), (None, None))
            # A wrong token or format silences a stream as surely as another address does.
            if not old or (old.url, old.headers, old.format) == (new.url, new.headers, new.format):
                return
            spec = old.model_copy(update=dict.fromkeys(self.secret_fields))
            secrets = self._keyring.seal({"url": old.url, "headers": old.headers})
        change.tx.add(
            Notice(
                event_id=event_id,
                tenant_id=row.tenant_id,
                spec=spec,
                secrets=secrets,
                attempts=0,
                next_attempt_at=now(),
            )
        )

    def shown(self, row: AuditStream, reader: Principal) -> JsonObject:
        return self.audited(row)

    def audited(self, row: AuditStream) -> JsonObject:
        return row.spec.dump() | {"origin": row.origin}


async def _initialise(change: Change, row: AuditStream) -> None:
    await require_room(change, AuditStream, MAX_STREAMS, "audit streams")
    starts_now = row.spec.start_at == "now"
    row.position = await sealed_head(change.tx, change.tenant_id) if starts_now else 0
    # Older events that are sealed later are sent too, so that the positions have no gaps.
    row.after_seq = row.failures = row.rejected = 0
