"""Generates both SDKs' API types from openapi.json: `python -m sdk.generate_types`.

With `--check` it writes nothing, and fails if a committed file is out of date.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from portal import toolchain

ROOT = Path(__file__).resolve().parents[1]
PYTHON_FILE = ROOT / "sdk/python/agentic_sdk/results.py"
TYPESCRIPT_FILE = ROOT / "sdk/typescript/src/client/results.ts"
HEADER = "The API's response types. `make openapi` generates this file, so do not edit it."

# The types that each SDK's client returns. The schemas that these refer to are generated too.
PYTHON_TYPES = """
    Artifact
    Agent Applied AuditEvent Briefing Caller Comparison Container Dataset Delegate Differences Grant
    ImportedAgents ImportedMemory ImportedSessions Message OutputLine RegisteredTool
    BulkResult Exported HistoryEntry RegisteredFunctions
    Release Run Session SkillAssignment StoredSkill Surface Trace Version
"""
TYPESCRIPT_TYPES = """
    Artifact
    Applied AuditEvent Caller Message Run RunStatus Session Span Surface SurfaceStatus Trace
"""

# The schemas that have another name in the SDKs than in openapi.json.
SDK_NAMES = {
    "AgentsImported": "ImportedAgents",
    "ArtifactView": "Artifact",
    "CaseView": "EvaluatedCase",
    "ContainerView": "Container",
    "EvaluationView": "Evaluation",
    "EventView": "AuditEvent",
    "Failure": "RunError",
    "Kind": "SurfaceKind",
    "Me": "Caller",
    "MemoryImported": "ImportedMemory",
    "Outcome": "Change",
    "PreviewView": "Preview",
    "Protocol": "RunProtocol",
    "ReleaseView": "Release",
    "Result": "CaseResult",
    "RunView": "Run",
    "SessionView": "Session",
    "SessionsImported": "ImportedSessions",
    "Skill": "StoredSkill",
    "StageState": "Stage",
    "SurfaceView": "Surface",
    "Tool": "RegisteredTool",
    "ToolCall": "MessageToolCall",
    "ToolCallView": "ToolCall",
    "Usage": "ModelUsage",
    "UsageView": "Usage",
    "VersionView": "Version",
    "VoteView": "Vote",
}
# openapi.json marks a field that has a default as optional, although responses include it.
# These schemas are always sent with every field, and these with every field that is not null.
SENT_WHOLE = {
    "BulkResult",
    "CaseChange",
    "CaseResult",
    "Difference",
    "Release",
    "Score",
    "Span",
    "Stage",
    "Usage",
}
SENT_WITH_DEFAULTS = {"Agent", "Grant", "RegisteredTool", "StoredSkill"}
# openapi.json has no schema for these.
PYTHON_ALIASES = '''
JsonObject: TypeAlias = dict[str, Any]
Event: TypeAlias = JsonObject
"""An AG-UI event. Its `type` decides its other keys."""
'''
# These keywords do not affect a type, and the generators would add an alias or a comment for each.
_IGNORED_KEYWORD = re.compile("title|format|pattern|(min|max|exclusiveM).*")
_REFERENCE = "#/components/schemas/"


def openapi_subset(names: Iterable[str]) -> str:
    """Returns an OpenAPI document with only these schemas and those they refer to."""
    published = json.loads((ROOT / "openapi.json").read_text())["components"]["schemas"]
    api_names = {sdk_name: api_name for api_name, sdk_name in SDK_NAMES.items()}
    pending = [api_names.get(name, name) for name in names]

    def convert(node: dict[str, Any]) -> dict[str, Any]:
        if reference := node.get("$ref"):
            pending.append(name := reference.removeprefix(_REFERENCE))
            node["$ref"] = _REFERENCE + SDK_NAMES.get(name, name)
        if node.get("additionalProperties") is False:  # A newer server may add keys.
            del node["additionalProperties"]
        # A dictionary under such a key is the schema of a field with that name.
        return {
            k: v
            for k, v in node.items()
            if isinstance(v, dict) or not _IGNORED_KEYWORD.fullmatch(k)
        }

    schemas = {}
    for name in pending:
        if (sdk_name := SDK_NAMES.get(name, name)) not in schemas:
            schemas[sdk_name] = json.loads(json.dumps(published[name]), object_hook=convert)
    for name in schemas.keys() & (SENT_WHOLE | SENT_WITH_DEFAULTS):
        schemas[name]["required"] += [
            key
            for key, field in schemas[name]["properties"].items()
            if name in SENT_WHOLE or "default" in field
        ]
    components = {"schemas": dict(sorted(schemas.items()))}
    info = {"title": "SDK types", "version": "1"}
    return json.dumps({"openapi": "3.1.0", "info": info, "paths": {}, "components": components})


def python_types() -> str:
    options = """
        --input-file-type openapi --output-model-type typing.TypedDict --target-python-version 3.11
        --enum-field-as-literal all --disable-future-imports --use-field-description
        --use-single-line-docstring --formatters builtin
    """
    header = f'"""{HEADER}"""\n# ruff: noqa: E501'
    source = _run(
        [sys.executable, "-m", "datamodel_code_generator", "--custom-file-header", header],
        options,
        stdin=openapi_subset(PYTHON_TYPES.split()),
    )
    ruff = [sys.executable, "-m", "ruff"]
    return _run(ruff, "format --stdin-filename results.py", stdin=source + PYTHON_ALIASES)


def typescript_types() -> str:
    """Uses the Portal's copy of openapi-typescript, and exports only `TYPESCRIPT_TYPES`."""
    toolchain.install(toolchain.PORTAL)
    generator = toolchain.PORTAL / "node_modules/openapi-typescript/bin/cli.js"
    source = _run(
        [str(toolchain.node()), str(generator)],
        "--default-non-nullable=false --empty-objects-unknown",
        stdin=openapi_subset(TYPESCRIPT_TYPES.split()),
    )
    start, end = source.index("export interface components"), source.index("export type $defs")
    exports = (
        f"export type {name} = components['schemas']['{name}'];\n"
        for name in TYPESCRIPT_TYPES.split()
    )
    return f"/** {HEADER} */\n\n{''.join(exports)}\n{source[start:end].removeprefix('export ')}"


def _run(program: list[str], options: str, *, stdin: str) -> str:
    return subprocess.check_output([*program, *options.split()], input=stdin, text=True, cwd=ROOT)


if __name__ == "__main__":
    for file, text in {PYTHON_FILE: python_types(), TYPESCRIPT_FILE: typescript_types()}.items():
        if "--check" not in sys.argv:
            file.write_text(text)
        elif file.read_text() != text:
            sys.exit(f"{file.relative_to(ROOT)} is out of date. Run `make openapi`.")
