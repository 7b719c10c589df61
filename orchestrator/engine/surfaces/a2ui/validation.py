"""Normalises an agent's envelopes into strictly valid A2UI v0.9, or rejects them."""

import re
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from orchestrator.domain.json import Json, JsonObject, compact, well_formed
from orchestrator.engine.surfaces.a2ui.components import CATALOG, envelope
from orchestrator.engine.surfaces.a2ui.patterns import (
    require_usable_patterns,
    with_pattern_as_check,
)
from orchestrator.engine.surfaces.a2ui.v08 import modern_components, modern_data

if TYPE_CHECKING:
    from a2ui.core import CatalogApi

MAX_BYTES = 1024 * 1024
MAX_ENVELOPES = 256
MAX_COMPONENTS = 2000
MAX_LIST_SLOTS = 100_000
"""A write to `/rows/9999` makes a renderer allocate every slot before it."""

_KINDS = {
    "createSurface": "createSurface",
    "beginRendering": "createSurface",
    "updateComponents": "updateComponents",
    "surfaceUpdate": "updateComponents",
    "updateDataModel": "updateDataModel",
    "dataModelUpdate": "updateDataModel",
    "deleteSurface": "deleteSurface",
}
_BASIC_CATALOG = re.compile(r"(.*[/:])?(basic|standard)([_/]catalog\w*)?(\.json)?")


@dataclass
class _Surface:
    settings: JsonObject = field(default_factory=lambda: {"catalogId": CATALOG})
    root: str = "root"
    components: dict[str, JsonObject] = field(default_factory=dict)
    writes: list[JsonObject] = field(default_factory=list)


def surface_id_of(candidate: Json) -> str | None:
    """Returns the surface id of a v0.8 or v0.9 envelope, or None for any other value."""
    for kind in _KINDS if isinstance(candidate, dict) else ():
        if isinstance(body := candidate.get(kind), dict):
            return str(body.get("surfaceId", ""))
    return None


def surface_ids(envelopes: list[JsonObject]) -> list[str]:
    return [id for id in dict.fromkeys(map(surface_id_of, envelopes)) if id is not None]


def ids_with_buttons(normalised: list[JsonObject]) -> list[str]:
    updates = (each["updateComponents"] for each in normalised if "updateComponents" in each)
    return [u["surfaceId"] for u in updates if any("action" in c for c in u["components"])]


def normalise(envelopes: list[Json]) -> list[JsonObject]:
    """Returns three parts for each undeleted surface: its creation, its components and its data.

    Raises ValueError with the cause. The first call takes seconds, to import the catalog.
    """
    envelopes = well_formed(envelopes)
    if len(envelopes) > MAX_ENVELOPES or len(compact(envelopes).encode()) > MAX_BYTES:
        raise ValueError(f"a surface may take {MAX_ENVELOPES} envelopes and {MAX_BYTES} bytes")
    surfaces: dict[str, _Surface] = {}
    for number, each in enumerate(envelopes, 1):
        try:
            _apply(each, surfaces)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"envelope {number} is malformed: {cause}") from None
    _check_size(list(surfaces.values()))
    result = [each for name, surface in surfaces.items() for each in _envelopes(name, surface)]
    _validate(result)
    require_usable_patterns([each for s in surfaces.values() for each in s.components.values()])
    return result


def _apply(given: Json, surfaces: dict[str, _Surface]) -> None:
    keys = [key for key in _KINDS if key in given] if isinstance(given, dict) else []
    if len(keys) != 1:
        raise ValueError("it needs exactly one message, such as createSurface or updateComponents")
    if given.get("version", "v0.9") not in ("v0.8", "0.8", "v0.9", "0.9", "v0.9.1"):
        raise ValueError(f"version {given['version']!r} is not supported; send v0.9")
    body = {key: value for key, value in given[keys[0]].items() if key != "_meta"}
    name = body.pop("surfaceId")
    surface = surfaces.setdefault(name, _Surface())
    match _KINDS[keys[0]]:
        case "createSurface":
            catalog = body.get("catalogId") or CATALOG
            if not _BASIC_CATALOG.fullmatch(catalog[:500]):
                raise ValueError(f"catalog {catalog[:200]!r} is not supported; use {CATALOG}")
            surface.root = str(body.get("root", "root"))
            surface.settings.update({k: body[k] for k in ("theme", "sendDataModel") if k in body})
        case "updateComponents":
            for old in body["components"]:
                for new in modern_components(old):
                    surface.components[new["id"]] = with_pattern_as_check(new)
        case "updateDataModel":
            if "contents" in body:
                body["value"] = modern_data(body.pop("contents"))
            surface.writes.append(body)
        case "deleteSurface":
            del surfaces[name]


def _check_size(surfaces: list[_Surface]) -> None:
    if not surfaces:
        raise ValueError("the envelopes leave no surface to show")
    if sum(len(surface.components) for surface in surfaces) > MAX_COMPONENTS:
        raise ValueError(f"a surface may have {MAX_COMPONENTS} components")
    paths = (str(write.get("path", "")) for surface in surfaces for write in surface.writes)
    steps = (step for path in paths for step in path.split("/"))
    if sum(int(step) for step in steps if step.isdecimal() and len(step) < 6) > MAX_LIST_SLOTS:
        raise ValueError(f"the data model's paths may span {MAX_LIST_SLOTS} list items")


def _envelopes(name: str, surface: _Surface) -> list[JsonObject]:
    components = list(surface.components.values())
    if "root" not in surface.components:
        if surface.root not in surface.components:
            raise ValueError(f"surface {name!r} has no component with the id {surface.root!r}")
        components.insert(0, {"id": "root", "component": "Column", "children": [surface.root]})
    return [
        envelope("createSurface", name, **surface.settings),
        envelope("updateComponents", name, components=components),
        *(envelope("updateDataModel", name, **write) for write in surface.writes),
    ]


@cache
def _catalog() -> "CatalogApi":
    """Cached, because each instance generates its schemas, which costs far more than validating."""
    from a2ui.core.basic_catalog.v0_9 import BasicCatalog

    return BasicCatalog()


def _validate(envelopes: list[JsonObject]) -> None:
    from a2ui.core import STRICT_VALIDATION, MessageProcessor, MessageProcessorOptions

    options = MessageProcessorOptions(validation_config=STRICT_VALIDATION)
    try:
        # Validate a copy, because later writes change the values of earlier ones in place.
        MessageProcessor([_catalog()], options=options).process_messages(well_formed(envelopes))
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueError(str(error).partition("\n")[0][:500]) from None
