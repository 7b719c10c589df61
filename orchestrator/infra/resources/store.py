"""Creates, reads, updates, approves and deletes the objects of any resource."""

import re
import secrets
from datetime import datetime
from typing import Any, Literal

from pydantic.alias_generators import to_camel
from sqlalchemy.exc import IntegrityError

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Conflict, Forbidden, Invalid, NotFound, Outdated
from orchestrator.domain.json import JsonObject, is_same
from orchestrator.domain.masking import MASK, masked
from orchestrator.domain.model import ID_PATTERN, parse_model
from orchestrator.domain.principals import Principal, Role
from orchestrator.infra.audit import trail
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.paging import Page, Paging, page
from orchestrator.infra.keyring import Keyring
from orchestrator.infra.resources.change import Change, Outcome
from orchestrator.infra.resources.patches import changed_fields, with_whole_fields
from orchestrator.infra.resources.resource import AnyResource, Spec, in_tenant
from orchestrator.infra.resources.secret_fields import SecretFields
from orchestrator.infra.resources.tables import ResourceRow, Status


class Store:
    def __init__(self, resource: AnyResource, keyring: Keyring):
        self.resource = resource
        self._table: type[ResourceRow] = resource.table
        self._secrets = SecretFields(resource, keyring)
        self.dependents: list[tuple[Store, str]] = []

    async def page(self, tx: Tx, reader: Principal, paging: Paging, **equal: str) -> Page[Any]:
        reader.require(*self.resource.readers, to=f"read {self.resource.name}")
        query = in_tenant(self._table, reader.tenant_id).where(self.resource.visible_to(reader))
        return await page(tx, query.filter_by(**equal), self._table.seq, paging)

    async def get(self, tx: Tx, reader: Principal, id: str) -> Any:
        reader.require(*self.resource.readers, to=f"read {self.resource.name}")
        query = in_tenant(self._table, reader.tenant_id).where(self.resource.visible_to(reader))
        row = await tx.scalar(query.where(self._table.id == id))
        if row is None:
            raise NotFound(f"There is no {self.resource.noun} with the id {id!r}.")
        return row

    def view(self, row: ResourceRow, reader: Principal) -> JsonObject:
        body = self.resource.shown(row, reader)
        if reader.can_read_all or row.owner_id == reader.id:
            body["requestedChange"] = row.requested_change
            body |= self._secrets.masks(row)
        if not reader.is_admin and row.owner_id != reader.id:
            body = masked(body)
        return body | {
            "id": row.id,
            "status": row.status,
            "ownerId": row.owner_id,
            "createdAt": row.created_at.isoformat(),
            "updatedAt": row.updated_at.isoformat(),
        }

    def require_writer(self, actor: Principal, row: ResourceRow | None = None) -> None:
        writers = (Role.DEVELOPER,) if self.resource.developers_write else self.resource.also_write
        actor.require(*writers, to=f"change {self.resource.name}")
        if row and not actor.is_admin and row.owner_id != actor.id:
            raise Forbidden(f"Only its owner or an administrator can change {self._name(row)}.")

    async def require_version(self, change: Change, id: str, if_match: str | None) -> None:
        """Checks an `If-Match` header. Changes are serialised, so the answer holds until commit."""
        if if_match is None:
            return
        self.require_writer(change.actor)
        row = await self.get(change.tx, change.actor, id)
        # A proxy that compresses a response marks its ETag as weak.
        tags = {tag.strip().removeprefix("W/") for tag in if_match.split(",")}
        if tags.isdisjoint(("*", etag(row))):
            raise Outdated(
                f"Someone has changed {self._name(row)} since you read it. Read it again."
            )

    async def create(self, change: Change, spec: Spec) -> Any:
        self.require_writer(change.actor)
        spec = await self.resource.resolve(change, spec)
        self.resource.require_right_to_credentials(change.actor, spec, type(spec).model_fields)
        twin = await self.with_key(change, self.resource.key(spec))
        if twin and twin.status == Status.REQUESTED and change.actor.is_admin:
            await self.take_over(change, twin, spec)
            return twin
        if spec.id and await self.with_id(change, spec.id):
            raise self._taken(f"the id {spec.id!r}")
        row = self._table(
            tenant_id=change.tenant_id,
            id=spec.id or await self._free_id(change, spec),
            owner_id=change.actor.id,
            status=Status.REQUESTED if self.resource.is_request(change.actor) else Status.ACTIVE,
            created_at=now(),
        )
        await self._write(change, row, spec, before=None, action="created")
        return row

    async def patch(self, change: Change, id: str, fields: JsonObject) -> Any:
        """Replaces each given field whole. A null restores the field's default."""
        self.require_writer(change.actor)
        row = await self.get(change.tx, change.actor, id)
        self.require_writer(change.actor, row)
        if fields.get("requestedChange", MASK) is None:
            fields = {name: value for name, value in fields.items() if name != "requestedChange"}
            if row.requested_change:
                row.requested_change, row.updated_at = None, now()
                self.announce(change, row, "updated")
        await self.replace(change, row, self._patched(change, row, fields))
        return row

    async def edit(self, change: Change, id: str, fields: JsonObject) -> Any:
        """Like `patch`, but a developer's new request joins the one that is waiting."""
        self.require_writer(change.actor)
        row = await self.get(change.tx, change.actor, id)
        self.require_writer(change.actor, row)
        if (earlier := row.requested_change) and "requestedChange" not in fields:
            alone = await self._checked(change, row, self._patched(change, row, fields))
            if await self._fields_to_hold(change, row, alone):
                try:
                    spec, kept = await self._joined(change, row, fields, earlier)
                except Invalid:
                    spec, kept = alone, {}
                    change.warnings.append(
                        f"This replaces the requested change to {', '.join(earlier)}, "
                        "since the two cannot both hold."
                    )
                await self.replace(change, row, spec, kept)
                return row
        return await self.patch(change, id, fields)

    async def _joined(
        self, change: Change, row: ResourceRow, fields: JsonObject, earlier: JsonObject
    ) -> tuple[Spec, JsonObject]:
        """Returns the patched spec and the rest of the earlier request, if the two agree."""
        requested = parse_model(self.resource.spec, self.spec_of(row).dump() | earlier)
        fields = with_whole_fields(requested, fields)
        kept = {name: value for name, value in earlier.items() if name not in fields}
        spec = self._patched(change, row, fields)
        await self.resource.resolve(change, parse_model(self.resource.spec, spec.dump() | kept))
        return spec, kept

    async def proposal(
        self, change: Change, row: ResourceRow, fields: JsonObject
    ) -> tuple[Spec, bytes | None, set[str]]:
        """Returns the spec, encrypted secrets and fields needing approval of an unsaved patch."""
        spec = await self._checked(change, row, self._patched(change, row, fields))
        return *self._secrets.sealed(row, spec), await self.guarded_changes(change, row, spec)

    async def guarded_changes(self, change: Change, row: ResourceRow, spec: Spec) -> set[str]:
        if row.status != Status.ACTIVE or change.actor.is_admin:
            return set()
        before, guarded = self.spec_of(row), await self.resource.guarded_fields(change, row)
        changed = (field for field in changed_fields(before, spec) if field in guarded)
        return {field for field in changed if not self.resource.is_harmless(field, before, spec)}

    async def _fields_to_hold(self, change: Change, row: ResourceRow, spec: Spec) -> set[str]:
        if change.actor.is_admin:
            return set()
        to_review = await self.resource.fields_to_review(change, self.spec_of(row), spec)
        return await self.guarded_changes(change, row, spec) | set(to_review)

    def _patched(self, change: Change, row: ResourceRow, fields: JsonObject) -> Spec:
        return self._secrets.patched(row, with_whole_fields(row.spec, fields), change.actor)

    async def take_over(self, change: Change, row: ResourceRow, spec: Spec) -> None:
        """Like `replace`, but an administrator's write also supersedes a developer's request."""
        if row.status == Status.ACTIVE or not change.actor.is_admin:
            await self.replace(change, row, spec)
            return
        row.status, row.owner_id = Status.ACTIVE, change.actor.id
        spec = await self.resource.resolve(change, spec)
        await self._write(change, row, spec, self.spec_of(row), "approved")

    async def replace(
        self, change: Change, row: ResourceRow, spec: Spec, also_requested: JsonObject | None = None
    ) -> None:
        before, spec = self.spec_of(row), await self._checked(change, row, spec)
        request = row.requested_change
        if held := await self._fields_to_hold(change, row, spec):
            wanted = spec.model_dump(mode="json", by_alias=True, include=held)
            request = (also_requested or {}) | wanted
            spec = spec.model_copy(update={field: getattr(before, field) for field in held})
            change.warnings.append(
                f"The change to {', '.join(request)} of {self._name(row)} waits for an "
                "administrator's approval."
            )
        if not changed_fields(before, spec) and is_same(request, row.requested_change):
            self._note(change, row, "unchanged")
            return
        row.requested_change = request
        await self._write(change, row, spec, before, "updated")

    async def _checked(self, change: Change, row: ResourceRow, spec: Spec) -> Spec:
        self.require_writer(change.actor, row)
        named = spec.model_copy(update={"id": spec.id or row.id})
        resolved: Spec = await self.resource.resolve(change, named)
        changed = changed_fields(self.spec_of(row), resolved)
        if fixed := [f for f in changed if f in ("id", *self.resource.fixed_fields)]:
            raise Invalid(
                f"`{to_camel(fixed[0])}` of {self._name(row)} cannot change. "
                "Delete it and create another.",
                code="immutable_field",
            )
        self.resource.require_right_to_credentials(change.actor, resolved, changed)
        return resolved

    async def approve(self, change: Change, id: str, seen: datetime | None) -> Any:
        change.actor.require(to=f"approve {self.resource.name}")
        row = await self.get(change.tx, change.actor, id)
        if row.status == Status.REQUESTED or row.requested_change:
            if seen not in (None, row.updated_at):
                raise Conflict("It has changed since you read it. Read it again.", code="changed")
            before = self.spec_of(row)
            merged = before.dump() | (row.requested_change or {})
            spec = await self.resource.resolve(change, parse_model(self.resource.spec, merged))
            row.status, row.requested_change = Status.ACTIVE, None
            await self._write(change, row, spec, before, "approved")
        return row

    async def delete(self, change: Change, row: ResourceRow) -> None:
        self.require_writer(change.actor, row)
        if self.resource.is_permanent(row):
            raise Conflict(f"You cannot delete {self._name(row)}: nobody could undo that.")
        await self.resource.require_deletable(change, row)
        await self._remove(change, row)

    async def _remove(self, change: Change, row: ResourceRow) -> None:
        for store, field in self.dependents:
            query = in_tenant(store.resource.table, row.tenant_id).filter_by(**{field: row.id})
            for dependent in list(await change.tx.scalars(query)):
                await store._remove(change, dependent)
        await change.tx.delete(row)
        await change.tx.flush()
        change.removed[self.resource.name].append(row)
        self.announce(change, row, "deleted")

    async def with_key(self, change: Change, key: str) -> ResourceRow | None:
        rows = await change.names.rows(self._table, key)
        return next((row for row in rows if row.key == key), None)

    async def with_id(self, change: Change, id: str) -> ResourceRow | None:
        return next((row for row in await change.names.rows(self._table, id) if row.id == id), None)

    def announce(
        self,
        change: Change,
        row: ResourceRow,
        action: Literal["created", "updated", "approved", "deleted"],
        token: str | None = None,
    ) -> None:
        data = {
            "resource": self.resource.name,
            "id": row.id,
            "action": action,
            "status": row.status,
            "spec": self.resource.audited(row),
            "requestedChange": row.requested_change,
        }
        event_id = trail.record_change(change.tx, change.tenant_id, change.actor.id, data)
        self.resource.announced(change, row, action, event_id)
        self._note(change, row, action, token)

    async def _write(
        self,
        change: Change,
        row: ResourceRow,
        spec: Spec,
        before: Spec | None,
        action: Literal["created", "updated", "approved"],
    ) -> None:
        key = self.resource.key(spec)
        # References accept an id or a name, so neither may match another row's id or name.
        for name in dict.fromkeys((key, row.id)):
            for other in await change.names.rows(self._table, name):
                if other.id != row.id:
                    raise self._taken(repr(name))
        row.key, row.updated_at = key, now()
        row.spec, row.secrets = self._secrets.sealed(row, spec)
        with change.tx.no_autoflush:
            token = await self.resource.saving(change, row, before)
        change.tx.add(row)
        try:
            await change.tx.flush()
        except IntegrityError:
            # An `apply` and an urgent change may create it concurrently.
            if self.resource.is_urgent:
                raise self._taken(repr(key)) from None
            raise
        change.names.note(row)
        first, _ = change.edits.get((self.resource.name, row.id), (before, None))
        change.edits[self.resource.name, row.id] = first, spec
        self.announce(change, row, action, token)

    def spec_of(self, row: ResourceRow) -> Spec:
        """Returns the spec with its secrets."""
        return self._secrets.unsealed(row)

    async def _free_id(self, change: Change, spec: Spec) -> str:
        id = self.resource.suggested_id(spec)[:100]
        if not re.match(ID_PATTERN, id) or not self.resource.key(spec).isascii():
            return secrets.token_hex(6)
        taken = await change.names.rows(self._table, id)
        return f"{id}-{secrets.token_hex(3)}" if taken else id

    def _note(
        self, change: Change, row: ResourceRow, action: Any, token: str | None = None
    ) -> None:
        change.outcomes.append(
            Outcome(resource=self.resource.name, id=row.id, action=action, token=token)
        )

    def _name(self, row: ResourceRow) -> str:
        return f"the {self.resource.noun} {row.id!r}"

    def _taken(self, what: str) -> Conflict:
        return Conflict(
            f"Another {self.resource.noun} already has {what}. Change that one, or choose another.",
            code="already_exists",
        )


def etag(row: ResourceRow) -> str:
    """The quoted `updatedAt`, so that an item of a list needs no second request for its ETag."""
    return f'"{row.updated_at.isoformat()}"'
