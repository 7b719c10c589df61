"""Describes a tenant's configuration as a file for `apply`, with variables for its secrets."""

import asyncio
import re

from pydantic import Field, ValidationError
from pydantic.alias_generators import to_snake

from orchestrator.domain.json import JsonObject, Place, is_same, map_texts
from orchestrator.domain.model import Model
from orchestrator.domain.principals import Principal, Role
from orchestrator.infra.db.database import Tx
from orchestrator.infra.resources.concealment import ORIGIN, conceal, value_at
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.infra.resources.resource import Spec, in_tenant
from orchestrator.infra.resources.store import Store
from orchestrator.infra.resources.tables import ResourceRow, Status


class Exported(Model):
    resources: dict[str, list[JsonObject]] = Field(
        description="As a file has them: a secret is `${NAME:keep}`, and a plain `${` is `$${`."
    )
    variables: list[str]


async def export(configuration: Configuration, tx: Tx, reader: Principal) -> Exported:
    reader.require(Role.AUDITOR, to="export the configuration")
    resources: dict[str, list[JsonObject]] = {}
    variables: set[str] = set()
    for name, store in configuration.stores.items():
        table = store.resource.table
        # Applying a developer's request would approve it.
        active = in_tenant(table, reader.tenant_id).where(table.status == Status.ACTIVE)
        for row in list(await tx.scalars(active.order_by(table.seq))):
            if store.resource.belongs_in_files(row):
                resources.setdefault(name, []).append(_described(store, row, variables))
                await asyncio.sleep(0)
    return Exported(resources=resources, variables=sorted(variables))


def _described(store: Store, row: ResourceRow, variables: set[str]) -> JsonObject:
    resource = store.resource
    spec = resource.exported(row, store.spec_of(row))
    body = _without_defaults(spec)
    is_implied = row.id == resource.suggested_id(spec) and row.key.isascii()
    if is_implied and not type(spec).model_fields["id"].is_required():
        del body["id"]
    concealed = conceal(resource, spec, body)

    def written(place: Place, text: str) -> str:
        if value_at(concealed.shown, place) == text:
            return _escaped(text)
        words = (to_snake(resource.name), row.id, *(to_snake(str(step)) for step in place))
        name = stem = re.sub(r"[^A-Za-z0-9]+", "_", "_".join(words)).upper()
        number = 1
        while name in variables:
            name = f"{stem}_{(number := number + 1)}"
        variables.add(name)
        # A reviewer needs to see the host. The variable holds what follows it.
        is_address = place not in concealed.sealed and ORIGIN.match(text)
        start = text[: is_address.end() + 1] if is_address else ""
        if not str(value_at(concealed.shown, place)).startswith(start):
            start = ""
        return f"{_escaped(start)}${{{name}:keep}}"

    return map_texts(body, written)


def _without_defaults(spec: Spec) -> JsonObject:
    """Keeps the defaults if the spec cannot be read without them, as where one names a kind."""
    short = spec.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    try:
        return short if is_same(spec.model_validate(short).dump(), spec.dump()) else spec.dump()
    except ValidationError:
        return spec.dump()


def _escaped(text: str) -> str:
    return text.replace("${", "$${")
