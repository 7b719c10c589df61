"""The total resource, and the rule that its tools have the arguments that it names."""

import secrets

from orchestrator.domain.errors import Invalid
from orchestrator.governance.totals.tables import Total, TotalSpec
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import Resource, get_referenced
from orchestrator.infra.resources.row_cache import RowCache
from orchestrator.registry.tools.built_in import BUILT_IN
from orchestrator.registry.tools.tables import INVOKE_AGENT, Tool


class Totals(Resource[TotalSpec, Total]):
    """A total counts calls, or adds up one of their arguments, for policies to read."""

    name = "totals"
    noun = "total"
    spec = TotalSpec
    table = Total
    fixed_fields = ("name",)
    mentions = {"tools": "tools"}

    async def resolve(self, change: Change, spec: TotalSpec) -> TotalSpec:
        tools = [
            name if name == INVOKE_AGENT else (await get_referenced(change, Tool, "tool", name)).key
            for name in spec.tools
        ]
        return spec.model_copy(
            update={"tools": list(dict.fromkeys(tools)), "per": list(dict.fromkeys(spec.per))}
        )

    async def saving(self, change: Change, row: Total, before: TotalSpec | None) -> None:
        if before is None or _meaning(before) != _meaning(row.spec):
            row.series = secrets.token_hex(16)


def _meaning(spec: TotalSpec) -> object:
    """Entries stay valid while this is the same, even those of calls that have been erased."""
    return spec.sum, set(spec.per), spec.counts


async def validate_totals(cache: RowCache, change: Change) -> None:
    """Runs after schemas are pinned, so that a tool and its total can be applied together."""
    if not change.touched("totals", "tools"):
        return
    (totals,) = await cache.read(change.tx, change.tenant_id, Total)
    if not (specs := [total.spec for total in totals]):
        return
    (tools,) = await cache.read(change.tx, change.tenant_id, Tool)
    by_name = BUILT_IN | {tool.key: tool for tool in tools}
    for spec in specs:
        for name in spec.tools:
            if name in by_name:
                _require_arguments(spec, by_name[name])


def _require_arguments(spec: TotalSpec, tool: Tool) -> None:
    properties = (tool.definition.input_schema or {}).get("properties")
    if not isinstance(properties, dict) or not properties:
        return
    for name in filter(None, (spec.sum, *spec.key_arguments)):
        if name not in properties:
            problem = f"has no such argument. It has: {', '.join(properties)}"
        elif isinstance(schema := properties[name], dict) and (
            schema.get("type") in ("array", "object", *(["boolean"] if name == spec.sum else []))
        ):
            problem = f"takes it as a JSON {schema['type']}, which a total cannot use"
        else:
            continue
        raise Invalid(
            f"The total {spec.name!r} needs the argument {name!r}, and {tool.key!r} {problem}. "
            "Correct the total.",
            code="invalid_total",
        )
