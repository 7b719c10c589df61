"""Works out which steps of a flow each step waits for, treating every flow as a graph."""

from graphlib import TopologicalSorter

from orchestrator.registry.manifests.format import Flow, Graph, Sequential


def needs_of(flow: Flow) -> list[list[int]]:
    if isinstance(flow, Graph):
        numbers = {step.name: number for number, step in enumerate(flow.steps)}
        return [[numbers[name] for name in dict.fromkeys(step.needs)] for step in flow.steps]
    in_line = isinstance(flow, Sequential)
    return [[number - 1] if in_line and number else [] for number in range(len(flow.steps))]


def predecessors(flow: Flow) -> list[set[int]]:
    """Returns the steps that must have ended before each step. Raises graphlib.CycleError."""
    needs = needs_of(flow)
    before: list[set[int]] = [set() for _ in needs]
    for number in TopologicalSorter(dict(enumerate(needs))).static_order():
        before[number] = set(needs[number]).union(*(before[need] for need in needs[number]))
    return before


def last_steps(flow: Flow) -> list[int]:
    needed = {need for needs in needs_of(flow) for need in needs}
    return [number for number in range(len(flow.steps)) if number not in needed]
