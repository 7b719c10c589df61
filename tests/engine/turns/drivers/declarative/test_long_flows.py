"""A flow's next step needs only the results that it reads, however many came before."""

import pytest
from pydantic import TypeAdapter

from orchestrator.engine.turns.drivers.flow.scheduler import Progress, ResultsNeeded, Scheduler
from orchestrator.registry.manifests.format import Manifest
from tests.support.manifests import flow, tool


def last_step_after_fifty(step, results):
    steps = [tool("echo", f"s{n}") for n in range(50)]
    manifest = flow("sequential", *steps, {"agent": tool("echo", "last"), **step})
    progress = Progress(
        live={49: "run49"},
        ended={n: f"run{n}" for n in range(49)},
        stored={f"s{n}": f"run{n}" for n in range(49)},
    )
    node = TypeAdapter(Manifest).validate_python(manifest)
    scheduler = Scheduler(node, {}, "", progress, results, {}, lambda _: False, is_nested=False)
    return [start.input for start in scheduler.starts()]


def test_a_step_that_takes_the_last_result_needs_no_other():
    assert last_step_after_fifty({}, {"run49": "last"}) == ["last"]


def test_a_step_asks_for_the_earlier_results_that_it_reads():
    step = {"input": "{{s3.a}} {{#if s7}}{{s49}}{{/if}}"}
    with pytest.raises(ResultsNeeded) as needed:
        last_step_after_fifty(step, {"run49": "last"})

    assert needed.value.run_ids == {"run3", "run7"}
    results = {"run49": "last", "run3": {"a": 1}, "run7": True}
    assert last_step_after_fifty(step, results) == ["1 last"]
