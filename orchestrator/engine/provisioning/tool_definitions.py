"""Converts the HTTP and callback tools that a manifest defines into tool specs."""

from orchestrator.domain.json import JsonObject
from orchestrator.engine.provisioning import tool_risk
from orchestrator.registry.agents.tables import AgentSpec
from orchestrator.registry.manifests import uses
from orchestrator.registry.manifests.format import Llm, Node, nodes_in
from orchestrator.registry.manifests.shapes import Shape
from orchestrator.registry.manifests.tools import CallbackTool, HttpTool, LocalTools
from orchestrator.registry.manifests.values import USER_QUERY
from orchestrator.registry.tools.http.tool import Callback, HttpRequest
from orchestrator.registry.tools.tables import ToolSpec

_REQUEST_FIELDS = HttpRequest.model_fields.keys() - {"callback"}


def spec_of(entry: HttpTool | CallbackTool, node: Node) -> ToolSpec:
    if isinstance(entry, CallbackTool):
        callback = Callback(name=entry.name, secret=entry.secret)
        http = HttpRequest(url=entry.url, method="POST", callback=callback)
    else:
        fields = {name: getattr(entry, name) for name in _REQUEST_FIELDS}
        http = HttpRequest(**fields | {"url": entry.plain_url})
    retries = tool_risk.retries_of(entry)
    return ToolSpec(
        name=entry.name,
        http=http,
        description=entry.description,
        input_schema=Shape(entry.input_schema).schema
        if entry.input_schema
        else _infer_schema(http, node),
        category=tool_risk.category_of(entry),
        risk_level=entry.risk_level or "medium",
        idempotent=entry.idempotent,
        timeout_seconds=(entry.timeout_ms or 60_000) / 1000,
        **({} if retries is None else {"max_retries": retries}),
    )


def entries_named(name: str, manifest: Node | None) -> list[HttpTool | CallbackTool]:
    nodes = nodes_in(manifest) if manifest else ()
    entries = (entry for _, node in nodes for _, entry in uses.tools_of(node))
    return [e for e in entries if isinstance(e, HttpTool | CallbackTool) and e.name == name]


def expects_other_definition(holder: AgentSpec, spec: ToolSpec) -> bool:
    """Whether an agent that is granted the tool expects a definition other than `spec`."""
    if holder.manifest is None:
        return True
    return any(
        spec_of(entry, node) != spec
        if isinstance(entry, HttpTool | CallbackTool) and entry.name == spec.name
        else isinstance(entry, LocalTools) and spec.name in entry.tools
        for _, node in nodes_in(holder.manifest)
        for _, entry in uses.tools_of(node)
    )


def _infer_schema(http: HttpRequest, node: Node) -> JsonObject:
    """Infers the input schema. Input fields keep their types, and a model's arguments are text."""
    schema = http.input_schema()
    known = Shape(node.input_schema).fields if node.input_schema else {}
    for name in schema["properties"]:
        if name in known or name == USER_QUERY or not isinstance(node, Llm):
            field = known.get(name)
            has_type = isinstance(field, dict) and "type" in field
            schema["properties"][name] = {"type": known[name]["type"]} if has_type else {}
    return schema
