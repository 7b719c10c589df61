"""Writing manifests as values. JSON is YAML."""

import json


def load(caller, *manifests, expect=None, **options):
    texts = [each if isinstance(each, str) else json.dumps(each) for each in manifests]
    body = {"agents": [{"manifest": text, "source": "a.yaml"} for text in texts], **options}
    return caller.post("/api/agents/import", body, expect=expect)


def llm(model, id="agent", **keys):
    return {"id": id, "kind": "llm", "model": model.spec, "instruction": "Help.", **keys}


def tool(name, id=None, **params):
    called = {"kind": "mcp", "server": "tools", "name": name, "params": params}
    return {"id": id or name, "kind": "tool", "tool": called}


def mcp(*names):
    return {"kind": "mcp", "server": "tools", "tools": list(names)}


def flow(kind, *steps, id="agent", **keys):
    """A step that is just an agent may be given as that."""
    listed = [{"agent": step} if "kind" in step else step for step in steps]
    return {"id": id, "kind": kind, "branches" if kind == "parallel" else "steps": listed, **keys}


def texts(events):
    """Each message that a stream showed."""
    shown = {}
    for event in events:
        if event["type"] == "TEXT_MESSAGE_CONTENT":
            shown[event["messageId"]] = shown.get(event["messageId"], "") + event["delta"]
    return list(shown.values())
