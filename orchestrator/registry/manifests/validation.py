"""Checks that span several manifest fields, such as references between steps."""

from collections.abc import Iterable
from graphlib import CycleError

from orchestrator.domain.errors import Invalid
from orchestrator.infra.templates import paths_in
from orchestrator.registry.manifests import order, placeholders, unused_keys, uses
from orchestrator.registry.manifests.conditions import Condition
from orchestrator.registry.manifests.format import (
    Graph,
    Llm,
    Node,
    Parallel,
    Place,
    Sequential,
    nodes_in,
    steps_of,
)
from orchestrator.registry.manifests.shapes import Shape

MAX_AGENTS_IN_A_MANIFEST = 500


def require_sound(manifest: Node) -> None:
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
        unused_keys.refuse(node, place)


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
        order.all_before(graph)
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
    for (at, step), before in zip(steps_of(flow, place), order.all_before(flow), strict=True):
        read = paths_in(step.input) | (Condition(step.when).paths if step.when else set())
        for root, *_ in sorted(read):
            if root in stored and stored[root] not in before:
                raise Invalid(
                    f"{step.name!r} reads the result {root!r}, which it does not wait for. "
                    "List that step under `needs`, in a `graph`.",
                    place=at,
                )
