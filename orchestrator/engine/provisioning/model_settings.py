"""Refuses model settings that would not be honoured, in a manifest or in one run's request."""

from collections.abc import AsyncIterator

from orchestrator.domain.errors import Invalid
from orchestrator.domain.json import JsonObject, Place
from orchestrator.infra.clients.models import find_unsent_setting
from orchestrator.registry.manifests.format import Llm, Node, nodes_in
from orchestrator.registry.manifests.validation import validate_manifest

CODE = "unsupported_setting"


async def unsent_settings(manifest: Node | None) -> AsyncIterator[tuple[Place, str]]:
    for place, node in nodes_in(manifest) if manifest else ():
        for number, model in enumerate(node.models if isinstance(node, Llm) else ()):
            if found := await find_unsent_setting(model):
                at: Place = ("fallbacks", number - 1) if number else ("model",)
                yield (*place, *at, found[0]), found[1]


async def require_honoured(manifest: Node | None, for_this_run: JsonObject | None = None) -> None:
    if for_this_run:
        if not isinstance(manifest, Llm):
            raise Invalid("Only an agent of the kind `llm` takes `modelSettings`.", code=CODE)
        manifest = manifest.with_settings(for_this_run)
        validate_manifest(manifest)
    async for _, problem in unsent_settings(manifest):
        raise Invalid(problem, code=CODE)
