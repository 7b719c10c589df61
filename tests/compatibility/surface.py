"""The public surface as lines of text, each a fact that a user's program may rely on."""

import json
import subprocess
from pathlib import Path

import griffe
import typer

from agentic_sdk.cli.app import app as agentic
from orchestrator_cli.commands.app import app as orchestrator
from orchestrator_cli.settings import PREFIX, Settings
from tests.compatibility import routes
from tests.support.node import node
from tests.support.openapi import COMMITTED
from tests.support.paths import ROOT

NEEDS = " needs "
PYTHON_MODULES = (
    "agentic_sdk",
    "agentic_sdk.adapters.agui",
    "agentic_sdk.adapters.autogen",
    "agentic_sdk.adapters.crewai",
    "agentic_sdk.adapters.langgraph",
    "agentic_sdk.adapters.pydantic_ai",
    "agentic_sdk.chatkit",
    "agentic_sdk.flows",
    "agentic_sdk.integrations.claude_agent_sdk",
    "agentic_sdk.integrations.google_adk",
    "agentic_sdk.integrations.langchain",
    "agentic_sdk.integrations.langgraph",
    "agentic_sdk.integrations.openai_agents",
    "agentic_sdk.integrations.pydantic_ai",
    "agentic_sdk.testing",
)
_Kind = griffe.ParameterKind


def today():
    return {
        *routes.facts(json.loads(COMMITTED.read_text())),
        *command("orchestrator", typer.main.get_command(orchestrator)),
        *command("agentic", typer.main.get_command(agentic)),
        *(f"setting {PREFIX}{name.upper()}" for name in Settings.model_fields),
        *python(ROOT / "sdk/python", PYTHON_MODULES),
        *_typescript(),
    }


def breaks(released, now):
    """What is gone, and what something that was released now demands."""
    gone = {f"Gone: {fact}" for fact in released - now if NEEDS not in fact}
    demands = (fact for fact in now - released if NEEDS in fact)
    return sorted(gone | {f"New: {fact}" for fact in demands if fact.split(NEEDS)[0] in released})


def command(name, defined):
    yield name
    arguments = [each for each in defined.params if each.param_type_name == "argument"]
    for each in defined.params:
        spellings = [f"${arguments.index(each) + 1}"] if each in arguments else each.opts
        if not getattr(each, "hidden", False):
            yield from (f"{name} {spelling}" for spelling in (*spellings, *each.secondary_opts))
        if each.required:
            yield f"{name}{NEEDS}{spellings[0]}"
    for word, inner in getattr(defined, "commands", {}).items():
        if not inner.hidden:
            yield from command(f"{name} {word}", inner)


def python(folder, modules):
    """Read without importing, since some adapters' frameworks do not fit beside the server."""
    package = griffe.load(modules[0], search_paths=[folder], allow_inspection=False)
    for path in modules:
        module = package.modules_collection[path]
        for name in module.exports:
            yield from _member(f"{path}.{name}", module[name])


def _member(name, member):
    yield name
    if member.is_alias and not member.target_path.startswith(name.split(".")[0]):
        return
    if member.is_function:
        yield from _parameters(name, member)
    elif member.is_class:
        if initialiser := member.all_members.get("__init__"):
            yield from _parameters(name, initialiser)
        for key, inner in member.all_members.items():
            if not key.startswith("_") and key != "model_config":
                yield from _member(f"{name}.{key}", inner)


def _parameters(name, function):
    given = [each for each in function.parameters if each.name not in ("self", "cls")]
    for position, each in enumerate(given):
        if each.name.startswith("_"):
            continue
        if each.kind in (_Kind.var_positional, _Kind.var_keyword):
            yield f"{name}({'*' if each.kind is _Kind.var_positional else '**'})"
            continue
        if each.kind is not _Kind.keyword_only:
            yield f"{name}({position}: {each.name})"
        if each.kind is not _Kind.positional_only:
            yield f"{name}({each.name}=)"
        if each.required:
            yield f"{name}{NEEDS}{each.name}"


def _typescript():
    script = Path(__file__).with_name("exports.mjs")
    listed = subprocess.check_output([node(), script], cwd=ROOT / "sdk/typescript", text=True)
    return listed.splitlines()
