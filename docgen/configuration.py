"""The page of configuration fields, from `orchestrator.schema.json`."""

import json
import re

from docgen.source import ROOT
from docgen.tables import default_of, description_of, table, type_of
from orchestrator.domain.json import JsonObject

_INTRODUCTION = """\
Configuration says which agents, tools, people and rules exist. You can write it in YAML files for
[`orchestrator apply`](../how-to/configuration-as-code.md), send it to
[the API](api.md#configuration), or edit it in the Portal. The fields are the same in all three.

Each top-level key of a file holds a list of one kind of object:

```yaml
agents:
  - {name: support, agUiUrl: "http://127.0.0.1:8000/"}
tools:
  - {name: refund, mcpEndpoint: "mcp://shop/refund", riskLevel: high}
grants:
  - {agentId: support, toolId: refund, permissions: [read, execute, write]}
```

An unknown field is refused. In a file, `${NAME}` in a value stands for that environment variable.
Agents that are defined in YAML have [a format of their own](manifests.md)."""


def page() -> list[str]:
    schema = json.loads((ROOT / "orchestrator.schema.json").read_text())
    definitions = schema["$defs"]
    kinds = {
        field["anyOf"][0]["items"]["$ref"].rpartition("/")[2]: key
        for key, field in schema["properties"].items()
    }
    objects = [name for name, each in definitions.items() if "properties" in each]
    named = {name: f"[{_title(name)}](#{_anchor(name)})" for name in objects}
    named |= {name: type_of(each, {}) for name, each in definitions.items() if name not in named}

    contents = ", ".join(f"[`{key}`](#{key.lower()})" for key in kinds.values())
    blocks = ["# Configuration", _INTRODUCTION, f"The kinds are {contents}."]
    for name, key in kinds.items():
        about = description_of(name, definitions[name])
        blocks += [f"## `{key}`", about, _fields(name, definitions[name], named)]
    blocks.append("## Objects within these")
    for name in objects:
        if name not in kinds:
            blocks += [f"### {_title(name)}", _fields(name, definitions[name], named)]
    return blocks


def _fields(owner: str, definition: JsonObject, named: dict[str, str]) -> str:
    # A few fields may also be written in snake case. Only the usual spelling is listed.
    fields = {name: each for name, each in definition["properties"].items() if "_" not in name}
    required = definition.get("required", [])
    rows = [
        (
            f"`{name}`",
            type_of(fields[name], named),
            "required" if name in required else default_of(fields[name]),
            description_of(f"{owner}.{name}", fields[name]),
        )
        for name in [*required, *(name for name in fields if name not in required)]
    ]
    return table(("Field", "Type", "Default", "Meaning"), rows)


def _title(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.removesuffix("Spec"))


def _anchor(name: str) -> str:
    return _title(name).lower().replace(" ", "-")
