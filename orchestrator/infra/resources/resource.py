"""The base class that declares a configuration resource, and helpers for finding its rows."""

import re
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import Field, model_validator
from sqlalchemy import ColumnElement, Select, select, true

from orchestrator.domain.errors import Invalid
from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.model import Id, Model
from orchestrator.domain.principals import SYSTEM, Principal, Role
from orchestrator.infra.db.database import Tx
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.names import by_id_or_key
from orchestrator.infra.resources.tables import ResourceRow, Status
from orchestrator.infra.templates import paths_in


class Spec(Model):
    """The request body that creates an object."""

    id: Id | None = Field(None, description="Its id. One is chosen if you leave it out.")

    @model_validator(mode="before")
    @classmethod
    def _null_means_default(cls, body: Json) -> Json:
        return {k: v for k, v in body.items() if v is not None} if isinstance(body, dict) else body


class Standing(Model):
    """The fields that responses show in addition to the spec."""

    id: str
    status: Status
    owner_id: str
    created_at: datetime
    updated_at: datetime
    requested_change: JsonObject | None = None
    warnings: list[str] | None = None


S = TypeVar("S", bound=Spec)
R = TypeVar("R", bound=ResourceRow)


def plain_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


class Resource(Generic[S, R]):
    name: ClassVar[str]
    """The resource's key in an `apply` file. Its route is the same name in kebab case."""
    noun: ClassVar[str]
    spec: type[S]
    table: type[R]
    standing: ClassVar[type[Standing]] = Standing
    readers: ClassVar[tuple[Role, ...]] = (Role.AUDITOR,)
    developers_write: ClassVar[bool] = False
    """Whether developers can write their own objects. Administrators can write all of them."""
    also_write: ClassVar[tuple[Role, ...]] = ()
    """Other roles that can write their own objects, without approval."""
    secret_fields: ClassVar[tuple[str, ...]] = ()
    fixed_fields: ClassVar[tuple[str, ...]] = ()
    address_fields: ClassVar[tuple[str, ...]] = ()
    """The fields that say where its secrets are sent."""
    credential_fields: ClassVar[tuple[str, ...]] = ()
    """Template fields that may name credentials.

    Only administrators choose where those are sent.
    """
    references: ClassVar[Mapping[str, str]] = {}
    """Maps its fields to the resources that they refer to. Deleting one of those deletes it too."""
    mentions: ClassVar[Mapping[str, str]] = {}
    """Maps other fields, as dotted paths, to the resources that they name. It outlives those."""
    nested_under: ClassVar[str | None] = None
    """The reference field under whose route it can also be created and listed."""
    nested_as: ClassVar[str | None] = None
    """The last segment of that nested route, if it differs from the resource's own."""
    affects_decisions: ClassVar[bool] = True
    is_urgent: ClassVar[bool] = False
    """Whether creating one skips the tenant's queue of changes. If so, no rule may depend on it."""
    restricts: ClassVar[bool] = False
    """Whether creating one takes rights away, as changing or deleting any resource may."""

    def key(self, spec: S) -> str:
        return str(getattr(spec, "name"))  # noqa: B009

    def nested_secrets(self, spec: S) -> Collection[tuple[str, str]]:
        """Returns secrets inside fields, as pairs of names. The stored spec has a mask for each."""
        return ()

    def mentioned(self, row: R, resource: str) -> Iterable[str]:
        """Returns the ids or keys by which the row names objects of another resource."""
        for path in (path for path, name in self.mentions.items() if name == resource):
            values = [row.spec]
            for field in path.split("."):
                found = filter(None, (getattr(value, field) for value in values))
                values = [each for v in found for each in (v if isinstance(v, list) else [v])]
            yield from values

    def suggested_id(self, spec: S) -> str:
        return plain_name(self.key(spec))

    def visible_to(self, reader: Principal) -> ColumnElement[bool]:
        return true()

    async def resolve(self, change: Change, spec: S) -> S:
        """Turns references into ids, and does the validation that the schema cannot."""
        return spec

    def require_right_to_credentials(
        self, actor: Principal, spec: S, changed: Collection[str]
    ) -> None:
        points = any(field in changed for field in (*self.credential_fields, *self.address_fields))
        if points and paths_in([getattr(spec, field) for field in self.credential_fields]):
            actor.require(to=f"choose where a credential is sent, as this {self.noun} would,")

    def is_request(self, actor: Principal) -> bool:
        """Whether the objects that this user creates need an administrator's approval."""
        return False

    async def guarded_fields(self, change: Change, row: R) -> Collection[str]:
        """Returns the fields of an active row that a developer can change only with approval."""
        return ()

    def is_harmless(self, field: str, before: S, spec: S) -> bool:
        """Whether this particular change to a guarded field needs no approval."""
        return False

    async def fields_to_review(self, change: Change, before: S, spec: S) -> Collection[str]:
        """Returns further fields that need approval because of their new values."""
        return ()

    async def saving(self, change: Change, row: R, before: S | None) -> str | None:
        """Fills the table's own columns. Returns a secret to show once, if it created one."""
        return None

    def announced(self, change: Change, row: R, action: str, event_id: str) -> None:
        """Follows each write or deletion, with the id of its audit event."""

    async def require_deletable(self, change: Change, row: R) -> None:
        """Raises if the row cannot be deleted. Write permission has already been checked."""

    def is_permanent(self, row: R) -> bool:
        return False

    def belongs_in_files(self, row: R) -> bool:
        """Whether `export` lists the row, and so whether `prune` may delete it."""
        return row.owner_id != SYSTEM  # No file lists the users that company sign-in creates.

    def exported(self, row: R, spec: S) -> S:
        """Adds what a file needs beyond the spec, in order to build the same elsewhere."""
        return spec

    def without_exported(self, row: R, spec: S) -> S:
        """Undoes `exported`, so that applying an export changes nothing."""
        return spec

    def shown(self, row: R, reader: Principal) -> JsonObject:
        return dict(row.spec.dump())

    def audited(self, row: R) -> JsonObject:
        """Returns the permanent audit data. URLs lose their query, which may hold a key."""
        addresses = {
            f: url.partition("?")[0]
            for f in self.address_fields
            if isinstance(url := getattr(row.spec, f), str)
        }
        return dict(row.spec.model_copy(update=addresses).dump())


AnyResource = Resource[Any, Any]


def in_tenant(table: type[R], tenant_id: str) -> Select[R]:
    return select(table).where(table.tenant_id == tenant_id)


async def find(
    tx: Tx, table: type[R], tenant_id: str, reference: str, *only: ColumnElement[bool]
) -> R | None:
    """Finds a row by id, or else by name."""
    query = by_id_or_key(table).where(*only) if only else by_id_or_key(table)
    return (await tx.scalars(query, {"tenant": tenant_id, "name": reference})).first()


async def get_referenced(
    change: Change, table: type[R], noun: str, reference: str, *only: ColumnElement[bool]
) -> R:
    if only:
        row = await find(change.tx, table, change.tenant_id, reference, *only)
    else:
        row = next(iter(await change.names.rows(table, reference)), None)
    if row is None:
        raise Invalid(
            f"There is no {noun} {reference!r}. Create it first, or correct the name.",
            code="unknown_reference",
        )
    return row


async def require_room(change: Change, table: type[R], limit: int, plural: str) -> None:
    """Refuses a new row if the tenant already has `limit` of them."""
    if await change.tx.scalar(in_tenant(table, change.tenant_id).offset(limit - 1).limit(1)):
        raise Invalid(f"A tenant may have {limit} {plural}. Delete one first.")
