"""Finds the settings that would not reach a model's provider. Nothing is sent.

Pydantic AI leaves out what it thinks a model cannot take, by rules that change with each release.
So the request is built with and without each setting, and the two are compared.
"""

import json
import warnings
from collections.abc import Iterator

import httpx2
from pydantic.alias_generators import to_camel
from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import ModelFeatureUnsupportedError, UserError
from pydantic_ai.messages import ModelRequest
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from orchestrator.domain.json import Json
from orchestrator.domain.segments import OfferedTool
from orchestrator.infra.clients.models import settings
from orchestrator.infra.clients.models.loading import load
from orchestrator.infra.clients.models.spec import Chat, TunedModel

_EFFORT_KEYS = ("effort", "reasoning_effort", "thinkingLevel", "thinking_level")

# The author gets an error instead.
warnings.filterwarnings("ignore", ".*settings? .*will be ignored", UserWarning)


async def find_unsent_setting(spec: TunedModel) -> tuple[str, str] | None:
    """Returns the key of the first such setting, and a sentence about it."""
    recorder = _Recorder()
    async with httpx2.AsyncClient(transport=recorder, trust_env=False, timeout=None) as http:
        api = await load(f".providers.{spec.api}")
        try:
            model, *_ = await api.language_models(spec, "none", http)
            whole = await recorder.body_for(model, spec)
        except ModelFeatureUnsupportedError as error:
            name = to_camel(error.feature)
            return name, _refusal(spec, name)
        except UserError as error:
            return "name", f"The model {spec.label} cannot be given these settings. {error}"
        for key, name, without in spec.without_each_setting():
            if await recorder.body_for(model, without) == whole:
                return key, _refusal(spec, name)
    if spec.reasoning and (other := set(_efforts_in(whole)) - {spec.reasoning.effort}):
        return "reasoning", (
            f"The model {spec.label} has no `reasoning` effort {spec.reasoning.effort}. "
            f"The nearest is {other.pop()}."
        )
    return None


def _refusal(spec: TunedModel, name: str) -> str:
    remedy = "Remove it, or choose another model."
    if name == "reasoning":
        remedy = "Remove it, or if the model does reason, ask for that in `providerOptions`."
    elif name in ("temperature", "topP", "topK", "toolChoice") or name.endswith("Penalty"):
        remedy += " Some models take it only while reasoning is off."
    return f"The model {spec.label} cannot be given `{name}`. {remedy}"


def _efforts_in(body: Json) -> Iterator[str]:
    for key, value in body.items() if isinstance(body, dict) else ():
        if key in _EFFORT_KEYS and isinstance(value, str):
            yield value.lower()
        yield from _efforts_in(value)


class _Recorder(httpx2.AsyncBaseTransport):
    """Keeps a request's body, and refuses the request."""

    _body: Json = None

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        self._body = json.loads(await request.aread())
        return httpx2.Response(400, stream=httpx2.ByteStream(b"{}"))

    async def body_for(self, model: Model, spec: TunedModel) -> Json:
        self._body, schema = None, {"type": "object", "properties": {}}
        names = dict.fromkeys([spec.forced_tool or "tool", "other"])
        chat = Chat("", [], [OfferedTool(name, "A tool.", schema) for name in names])
        tools = [ToolDefinition(name=name, parameters_json_schema=schema) for name in names]
        try:
            async with model_request_stream(
                model,
                [ModelRequest.user_text_prompt("Hello")],
                model_settings=settings.for_library(spec, chat),
                model_request_parameters=ModelRequestParameters(function_tools=tools),
                instrument=False,
            ) as events:
                await anext(aiter(events), None)
        except Exception:
            if self._body is None:
                raise
        return self._body
