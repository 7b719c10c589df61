"""Generates the CRUD routes of every configuration resource from its declaration."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Header, Query
from fastapi.responses import JSONResponse
from pydantic import create_model
from pydantic.alias_generators import to_snake

from orchestrator.api import routing
from orchestrator.api.pagination import Listing
from orchestrator.api.routing import Actor
from orchestrator.api.services import ServicesDep
from orchestrator.domain.clock import Moment
from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Model, parse_model
from orchestrator.domain.principals import Principal
from orchestrator.infra.db.paging import Page, Paging
from orchestrator.infra.resources import apply, export, uses
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.infra.resources.store import Store, etag

# Deleting a user or an agent also has to process its runs and memory.
_SLOW_TO_DELETE = ("users", "agents")

IfMatch = Annotated[
    str | None,
    Header(description="The `ETag` that was read. If the object has changed since, this is 412."),
]


class Reviewed(Model):
    updated_at: Moment
    """The `updatedAt` that the reviewer saw. If it has changed since, the response is 409."""


def view_model(store: Store) -> Any:
    """Builds the model that describes the resource's responses in the OpenAPI document."""
    resource = store.resource
    name = resource.spec.__name__.removesuffix("Spec")
    return create_model(name, __base__=(resource.standing, resource.spec))


def saved_response(store: Store, row: Any, change: Change, status: int = 200) -> JSONResponse:
    body = store.view(row, change.actor) | {"warnings": change.warnings}
    if token := next((outcome.token for outcome in change.outcomes if outcome.token), None):
        body["token"] = token
    return JSONResponse(body, status, {"ETag": etag(row)})


def _page_response(store: Store, page: Page[Any], reader: Principal) -> JSONResponse:
    items = [store.view(row, reader) for row in page.items]
    return JSONResponse({"items": items, "nextCursor": page.next_cursor})


def _listing(view: Any) -> Any:
    return Listing[view]


def _path(store: Store) -> str:
    return "/" + to_snake(store.resource.name).replace("_", "-")


def _routes_of(store: Store, stores: dict[str, Store]) -> APIRouter:
    resource, path, view = store.resource, _path(store), view_model(store)
    router = routing.router(resource.name)
    name = to_snake(resource.name)
    spec: Any = resource.spec

    @router.get(path, name=f"list_{name}", response_model=_listing(view))
    async def list_all(
        services: ServicesDep, actor: Actor, paging: Annotated[Paging, Query()]
    ) -> JSONResponse:
        async with services.database.reading() as tx:
            return _page_response(store, await store.page(tx, actor, paging), actor)

    @router.post(path, name=f"create_{name}", response_model=view, status_code=201)
    async def create(services: ServicesDep, actor: Actor, body: spec) -> JSONResponse:
        row, change = await services.configuration.change(
            actor,
            lambda c: store.create(c, body),
            urgent=resource.is_urgent,
            may_revoke=resource.restricts,
        )
        return saved_response(store, row, change, 201)

    @router.get(path + "/{id}", name=f"get_{name}", response_model=view)
    async def get(services: ServicesDep, actor: Actor, id: str) -> JSONResponse:
        async with services.database.reading() as tx:
            row = await store.get(tx, actor, id)
            return JSONResponse(store.view(row, actor), headers={"ETag": etag(row)})

    @router.patch(path + "/{id}", name=f"patch_{name}", response_model=view)
    async def patch(
        services: ServicesDep,
        actor: Actor,
        id: str,
        body: Annotated[JsonObject, Body()],
        if_match: IfMatch = None,
    ) -> JSONResponse:
        """Each field that is given is replaced whole; null restores its default.

        A dotted name, such as `conditions.rateLimit`, gives one field of a nested object.
        """

        async def write(change: Change) -> Any:
            await store.require_version(change, id, if_match)
            return await store.edit(change, id, body)

        row, change = await services.configuration.change(actor, write, may_revoke=True)
        return saved_response(store, row, change)

    @router.delete(path + "/{id}", name=f"delete_{name}", status_code=204)
    async def delete(
        services: ServicesDep, actor: Actor, id: str, if_match: IfMatch = None
    ) -> None:
        async def write(change: Change) -> None:
            await store.require_version(change, id, if_match)
            await store.delete(change, await store.get(change.tx, actor, id))

        slow = resource.name in _SLOW_TO_DELETE
        await services.configuration.change(actor, write, may_revoke=True, slow=slow)

    if uses.can_be_used(resource, stores.values()):

        @router.get(path + "/{id}/uses", name=f"list_uses_of_{name}")
        async def list_uses(services: ServicesDep, actor: Actor, id: str) -> uses.Uses:
            """Lists the configuration that names it, for someone who may delete it."""
            store.require_writer(actor)
            async with services.database.reading() as tx:
                row = await store.get(tx, actor, id)
                store.require_writer(actor, row)
                return await uses.uses_of(tx, actor, stores.values(), resource, row)

    if resource.developers_write:

        @router.post(path + "/{id}/approve", name=f"approve_{name}", response_model=view)
        async def approve(
            services: ServicesDep, actor: Actor, id: str, body: Reviewed | None = None
        ) -> JSONResponse:
            """Gives effect to what a developer has requested."""
            seen = body.updated_at if body else None
            row, change = await services.configuration.change(
                actor, lambda c: store.approve(c, id, seen)
            )
            return saved_response(store, row, change)

    if field := resource.nested_under:
        _add_nested(router, store, view, stores[resource.references[field]], field)
    return router


def _add_nested(router: APIRouter, store: Store, view: Any, parent: Store, field: str) -> None:
    resource = store.resource
    path = f"{_path(parent)}/{{id}}{resource.nested_as or _path(store)}"
    name = f"{to_snake(resource.name)}_of_{parent.resource.noun}"
    fields: dict[str, Any] = {
        key: (info.annotation, info)
        for key, info in resource.spec.model_fields.items()
        if key != field
    }
    nested: Any = create_model(f"Nested{resource.spec.__name__}", __base__=Model, **fields)

    @router.get(path, name=f"list_{name}", response_model=_listing(view))
    async def list_all(
        services: ServicesDep, actor: Actor, id: str, paging: Annotated[Paging, Query()]
    ) -> JSONResponse:
        async with services.database.reading() as tx:
            await parent.get(tx, actor, id)
            return _page_response(store, await store.page(tx, actor, paging, **{field: id}), actor)

    @router.post(path, name=f"create_{name}", response_model=view, status_code=201)
    async def create(services: ServicesDep, actor: Actor, id: str, body: nested) -> JSONResponse:
        async def write(change: Change) -> Any:
            await parent.get(change.tx, actor, id)
            whole = dict(body) | {field: id}
            return await store.create(change, parse_model(resource.spec, whole))

        row, change = await services.configuration.change(actor, write)
        return saved_response(store, row, change, 201)


def routers(configuration: Configuration) -> list[APIRouter]:
    whole = routing.router("configuration")

    @whole.post("/apply", response_model_exclude_none=True)
    async def apply_configuration(
        services: ServicesDep, actor: Actor, body: apply.Application
    ) -> apply.Applied:
        """Creates and updates all that is listed, or nothing. An auditor may ask for a dry run."""
        return await apply.apply(services.configuration, actor, body)

    @whole.get("/export")
    async def export_configuration(services: ServicesDep, actor: Actor) -> export.Exported:
        """Describes the configuration as `orchestrator apply` takes it, without secrets."""
        async with services.database.long_running.transaction() as tx:
            # One snapshot, so that no grant is listed without its agent.
            await tx.connection(execution_options={"isolation_level": "REPEATABLE READ"})
            return await export.export(services.configuration, tx, actor)

    stores = configuration.stores
    return [whole, *(_routes_of(store, stores) for store in stores.values())]
