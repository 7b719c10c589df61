"""The JSON Schema that editors check configuration files against."""

import json

import pytest
from jsonschema import Draft202012Validator

from orchestrator.infra.yaml_files import load
from tests.support.paths import ROOT
from tests.test_docs import examples

SCHEMA = json.loads((ROOT / "orchestrator.schema.json").read_text())
FOLDERS = ("benchmarks", "docs", "examples", "orchestrator_cli", "sdk/python/agentic_sdk")


def complaints(text):
    errors = Draft202012Validator(SCHEMA).iter_errors(load(text, "example").value)
    return [f"{error.json_path}: {error.context or error.message}" for error in errors]


def is_configuration(text):
    """A manifest may have `tools` too, but it has a `kind` or a `name`."""
    starts = {line.partition(":")[0] for line in text.splitlines()}
    return bool(starts & SCHEMA["properties"].keys()) and not starts & {"kind", "name"}


def test_the_committed_schema_is_the_one_that_is_served(operator):
    Draft202012Validator.check_schema(SCHEMA)
    assert operator.get("/orchestrator.schema.json") == SCHEMA, "Run make openapi"


def test_every_example_fits():
    texts = [(f, f.read_text()) for d in FOLDERS for f in (ROOT / d).rglob("*.y*ml")]
    pages = [ROOT / "README.md", *(page for d in FOLDERS for page in (ROOT / d).rglob("*.md"))]
    texts += [(page, text) for page in pages for text in examples(page, "yaml")]
    found = [(f, t) for f, t in texts if is_configuration(t) and "node_modules" not in f.parts]

    assert len(found) > 30
    assert [(file.name, said) for file, text in found if (said := complaints(text))] == []


@pytest.mark.parametrize(
    "text",
    [
        "credentials: [{key: '${NAME}', value: '${VALUE:keep}', locked: '${LOCKED}'}]",
        "agents: [{name: a, riskClassification: '${CLASS}', tags: null}]",
        "approvalPolicies: [{name: a, approvers: {groups: [b]}, quorum: '${QUORUM}'}]",
        "tests: [{name: a, agent: b, tool: c, arguments: {any: [1]}, expect: ask}]",
        "tools:",
    ],
)
def test_what_apply_takes_fits(text):
    assert complaints(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "agnets: []",
        "agents: [{name: a, riskClasification: supervised}]",
        "agents: [{name: a, riskClassification: supervized}]",
        "agents: [{name: a, tags: '${TAGS}'}]",
        "agents: '${AGENTS}'",
        "grants: [{agentId: a, toolId: b, permissions: [read], conditions: {requireAproval: 1}}]",
        "approvalPolicies: [{name: a, approvers: {groups: [b]}, quorum: $QUORUM}]",
        "tests: [{name: a, agent: b, tool: c, expect: allowed}]",
    ],
)
def test_a_mistake_does_not_fit(text):
    assert len(complaints(text)) == 1
