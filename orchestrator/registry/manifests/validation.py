"""Checks that span several manifest fields, such as references between steps."""

import difflib
from collections.abc import Iterable, Iterator
from graphlib import CycleError

from orchestrator.domain.errors import Invalid, Problem
from orchestrator.domain.json import JsonObject, Place
from orchestrator.domain.model import parse_model
from orchestrator.infra.templates import paths_in
from orchestrator.registry.manifests import placeholders, step_order, uses
from orchestrator.registry.manifests.conditions import Condition
from orchestrator.registry.manifests.format import (
    DEFAULT_ITERATIONS,
    Graph,
    Llm,
    Media,
    Node,
    Parallel,
    Sequential,
    WritePolicy,
    nodes_in,
    steps_of,
)
from orchestrator.registry.manifests.shapes import Shape

MAX_AGENTS_IN_A_MANIFEST = 500


def validate_manifest(manifest: Node) -> None:
    """Raises Invalid with the path of the first problem."""
    nodes = list(nodes_in(manifest))
    if len(nodes) > MAX_AGENTS_IN_A_MANIFEST:
        raise Invalid(f"It has over {MAX_AGENTS_IN_A_MANIFEST} inline agents. Use `ref` for some.")
    phases = ((place, n.phase.label) for place, n in nodes if isinstance(n, Sequential) and n.phase)
    _require_unique(phases, "phases have the label", "Relabel one.")
    for place, node in nodes:
        if isinstance(node, Llm):
            names = ((place, name) for name in uses.offered_names(node))
            _require_unique(names, "tools have the name", "Give one another `name`.")
        if isinstance(node, Graph):
            _require_order(node, place)
        if isinstance(node, Parallel | Graph):
            keys = ((at, step.key) for at, step in steps_of(node, place))
            _require_unique(keys, "steps store their result under", "Give one a `stateKey`.")
            _require_results_in_time(node, place)
        placeholders.require_known(node, place)
        _refuse_unused_keys(node, place)


def _require_unique(named: Iterable[tuple[Place, str]], what: str, remedy: str) -> None:
    seen = set()
    for place, name in named:
        if name in seen:
            raise Invalid(f"Two {what} {name!r}. {remedy}", place=place)
        seen.add(name)


def _require_order(graph: Graph, place: Place) -> None:
    names = [step.name for step in graph.steps]
    named = ((at, step.name) for at, step in steps_of(graph, place))
    _require_unique(named, "steps are called", "Give one an `id`.")
    for number, step in enumerate(graph.steps):
        if unknown := [name for name in step.needs if name not in names]:
            raise Invalid(
                f"No step is called {unknown[0]!r}. There are: {', '.join(names)}.",
                place=(*place, "steps", number, "needs"),
            )
    try:
        step_order.predecessors(graph)
    except CycleError as error:
        cycle = error.args[1]
        raise Invalid(
            f"These steps need each other in a cycle: {' → '.join(names[n] for n in cycle)}.",
            place=(*place, "steps", cycle[0], "needs"),
        ) from None


def _require_results_in_time(flow: Parallel | Graph, place: Place) -> None:
    """Rejects reading a result that a step does not wait for.

    The placeholder would always be empty, and a `when` on it would skip the step.
    """
    given = Shape(flow.input_schema).fields if flow.input_schema else {}
    stored = {step.key: number for number, step in enumerate(flow.steps) if step.key not in given}
    for (at, step), before in zip(
        steps_of(flow, place), step_order.predecessors(flow), strict=True
    ):
        read = paths_in(step.input) | (Condition(step.when).paths if step.when else set())
        for root, *_ in sorted(read):
            if root in stored and stored[root] not in before:
                raise Invalid(
                    f"{step.name!r} reads the result {root!r}, which it does not wait for. "
                    "List that step under `needs`, in a `graph`.",
                    place=at,
                )


_FIELD_KEYWORDS = (
    *("type", "default", "enum", "const", "title", "description", "examples", "deprecated"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "pattern", "format", "contentEncoding", "contentMediaType"),
    *("items", "prefixItems", "contains", "minItems", "maxItems", "uniqueItems"),
    *("minContains", "maxContains", "unevaluatedItems", "unevaluatedProperties"),
    *("properties", "required", "additionalProperties", "patternProperties", "propertyNames"),
    *("minProperties", "maxProperties", "dependentRequired", "dependentSchemas"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "readOnly", "writeOnly"),
)


def _refuse_unused_keys(node: Node, place: Place) -> None:
    """Raises Invalid for a key that would have no effect where it is."""
    for within, message in _unused_keys(node):
        raise Invalid(message, place=(*place, *within))


def _unused_keys(node: Node) -> Iterator[tuple[Place, str]]:
    if isinstance(node, Sequential) and not node.until:
        if node.max_iterations != DEFAULT_ITERATIONS:
            yield ("maxIterations",), "`maxIterations` needs `until`. Add that, or remove it."
        if node.on_max_iterations != "fail":
            yield ("onMaxIterations",), "`onMaxIterations` needs `until`. Add that, or remove it."
    for at, step in steps_of(node):
        if step.agent and step.version:
            yield (*at, "version"), "`version` goes only with `ref`. Remove it."
    yield from _unknown_keywords(("inputSchema",), node.input_schema)
    for at, entry in uses.tools_of(node):
        yield from _unknown_keywords((*at, "inputSchema"), getattr(entry, "input_schema", None))
    if isinstance(node, Media):
        yield from _unused_media_keys(node)
    if isinstance(node, Llm):
        yield from _unknown_keywords(("outputSchema",), node.output_schema)
        yield from _unused_model_keys(node)
        if node.resources.memory:
            try:
                parse_model(WritePolicy, node.resources.memory.write_policy or {})
            except Problem as problem:
                yield ("resources", "memory", "writePolicy"), f"In `writePolicy`: {problem.detail}"


def _unused_model_keys(node: Llm) -> Iterator[tuple[Place, str]]:
    for number, model in enumerate(node.models):
        at: Place = ("fallbacks", number - 1) if number else ("model",)
        for key in model.unsupported_settings:
            yield (*at, key), f"The provider {model.provider} takes no `{key}`. Remove it."
        if number and model.max_retries not in (None, node.model.max_retries):
            yield (*at, "maxRetries"), "`maxRetries` covers all the models. Set it under `model`."


def _unused_media_keys(node: Media) -> Iterator[tuple[Place, str]]:
    for number, model in enumerate(node.models):
        at: Place = ("fallbacks", number - 1) if number else ("model",)
        yield from ((at, problem) for problem in node.settings.problems_with(model))
        if number and model.max_retries not in (None, node.model.max_retries):
            yield (*at, "maxRetries"), "`maxRetries` covers all the models. Set it under `model`."


def _unknown_keywords(place: Place, written: JsonObject | None) -> Iterator[tuple[Place, str]]:
    """Finds misspelt keywords, which JSON Schema would silently ignore."""
    if not written or not (shape := Shape(written)).is_flat:
        return
    for name, field in shape.fields.items():
        for key in field:
            if key not in _FIELD_KEYWORDS and not key.startswith(("x-", "$")):
                close = difflib.get_close_matches(key, ["min", "max", *_FIELD_KEYWORDS], 1)
                hint = f"Is it `{close[0]}`?" if close else "Remove it."
                yield (*place, name, key), f"`{key[:64]}` is not a key of a field. {hint}"
