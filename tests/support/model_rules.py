"""What the real providers refuse with HTTP 400. Each rule yields its complaints."""

import json
import re

from tests.support.model_streams import SIGNATURE


def api_at(path):
    if re.search(r"(/messages|RawPredict|/invoke-with-response-stream)$", path):
        return "anthropic"
    if "GenerateContent" in path or path.endswith(":predict"):
        return "google"
    return "responses" if path.endswith("/responses") else "openai"


def refusal(api, provider, body):
    rules = {"anthropic": _anthropic, "google": _google, "openai": _chat, "responses": _responses}
    return next(rules[api](provider, body), None)


def _schemas_and_images(schemas, body):
    for schema in schemas:
        if schema.get("type") != "object" or {"oneOf", "anyOf", "allOf"} & set(schema):
            yield "A tool's schema must be an object, without oneOf, allOf or anyOf at the top."
    if re.search(r'("media_type": "|"data:)image/(?!png|jpeg|gif|webp)', json.dumps(body)):
        yield "Unsupported image format."


def _tool_choice(body):
    if not body.get("tools") and {"tool_choice", "parallel_tool_calls"} & set(body):
        yield "tool_choice and parallel_tool_calls are only allowed when tools are specified."
    if isinstance(choice := body.get("tool_choice"), dict):
        name = choice.get("function", choice).get("name")
        if name and name not in [tool.get("function", tool)["name"] for tool in body["tools"]]:
            yield "The tool in tool_choice is not among the tools."


def _chat(provider, body):
    yield from _tool_choice(body)
    tools = body.get("tools", [])
    yield from _schemas_and_images([t["function"].get("parameters", {}) for t in tools], body)
    if tools and "gpt-6" in body["model"] and body.get("reasoning_effort") != "none":
        yield "Function tools with reasoning are not supported here. Use /v1/responses."
    if provider == "mistral" and {"max_completion_tokens", "seed"} & set(body):
        yield "Extra inputs are not permitted."
    has_schema = body.get("response_format", {}).get("type") == "json_schema"
    if has_schema and provider == "deepseek":
        yield "This response_format type is unavailable."
    for message in body["messages"]:
        calls = message.get("tool_calls") or []
        if provider == "deepseek" and calls and "reasoning_content" not in message:
            yield "reasoning_content must be passed back."
        if provider in ("groq", "mistral") and "reasoning_content" in message:
            yield "reasoning_content is unsupported."
        if provider == "gemini" and calls and SIGNATURE not in str(calls[0].get("extra_content")):
            yield "A function call is missing its thought_signature."
        if provider == "mistral" and any(not re.fullmatch(r"[^\W_]{9}", c["id"]) for c in calls):
            yield "A tool call's id must be 9 letters or digits."


def _responses(provider, body):
    yield from _tool_choice(body)
    yield from _schemas_and_images([tool["parameters"] for tool in body.get("tools", [])], body)
    if unknown := {"max_completion_tokens", "messages", "seed", "stop"} & set(body):
        yield f"Unknown parameters: {unknown}."
    for item in body["input"]:
        is_lost = body.get("store") is False and item.get("encrypted_content") != SIGNATURE
        if item.get("type") == "reasoning" and is_lost:
            yield "Items are not persisted when store is false."


def _anthropic(provider, body):
    yield from _tool_choice(body)
    is_forced = body.get("tool_choice", {}).get("type") in ("any", "tool")
    if is_forced and body.get("thinking", {}).get("type") == "enabled":
        yield "Thinking may not be enabled when tool_choice forces tool use."
    yield from _schemas_and_images([tool["input_schema"] for tool in body.get("tools", [])], body)
    if json.dumps(body).count('"cache_control"') > 4:
        yield "At most 4 blocks may have cache_control."
    for message in body["messages"]:
        for block in message["content"] if isinstance(message["content"], list) else ():
            if block["type"] == "thinking" and block.get("signature") != SIGNATURE:
                yield "Invalid signature in thinking block."


def _google(provider, body):
    for content in body.get("contents", ()):
        calls = [part for part in content["parts"] if "functionCall" in part]
        if calls and not calls[0].get("thoughtSignature"):
            yield "A function call is missing its thought_signature."
