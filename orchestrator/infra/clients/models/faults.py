"""Names the cause of a failed request, without quoting the provider's answer."""

import re

import httpx2
from pydantic_ai import exceptions as errors
from pydantic_ai.messages import FinishReason, ModelResponse

from orchestrator.infra.clients.address_guard import find_address_refusal
from orchestrator.infra.clients.models.limits import ResponseLimitExceeded
from orchestrator.infra.clients.models.spec import ModelFault, ModelSpec

# Servers make up their own finish reasons. These words mark the ones that are not a whole answer.
_UNFINISHED: dict[FinishReason, str] = {
    "length": "length|limit|max_|context|truncat",
    "content_filter": "filter|safety|sensitive|guardrail|refus|recitation|block",
    "error": (
        "error|fail|abort|cancel|interrupt|incomplete|timeout|insufficient|pause|other|unspecified"
    ),
}
_CAUSES: dict[type[Exception], str] = {
    errors.ModelContextWindowExceededError: (
        "was sent more than fits in its context window. "
        "Start a new session, send less, or set a smaller memory window."
    ),
    errors.ModelQuotaExceededError: "is out of credit or quota. Check the account's billing.",
    errors.ModelSchemaTooComplexError: (
        "refused a schema as too complex. Simplify `outputSchema`, or offer fewer tools."
    ),
}


def finish_reason(response: ModelResponse) -> FinishReason:
    if response.finish_reason:
        return response.finish_reason
    if not (given := (response.provider_details or {}).get("finish_reason")):
        return "error"
    found = (kind for kind, words in _UNFINISHED.items() if re.search(words, str(given).lower()))
    return next(found, "stop")


def may_be_about_a_file(error: errors.ModelHTTPError) -> bool:
    is_explained = isinstance(error, (*_CAUSES, errors.ModelAuthenticationError))
    return error.status_code in (400, 413, 415, 422) and not (is_explained or error.in_stream)


def fault_of(spec: ModelSpec, error: Exception) -> ModelFault:
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ResponseLimitExceeded):
            return ModelFault(spec, str(cause))
        cause = cause.__cause__
    if refusal := find_address_refusal(error):
        return ModelFault(spec, f"was not called: {refusal}.")
    status = error.status_code if isinstance(error, errors.ModelHTTPError) else 0
    for kind, words in _CAUSES.items():
        if isinstance(error, kind) or (kind is errors.ModelQuotaExceededError and status == 402):
            return ModelFault(spec, words)
    if isinstance(error, errors.ModelAuthenticationError) or status in (401, 403):
        return ModelFault(spec, f"refused the key. Check the credential {spec.key_name}.")
    if isinstance(error, errors.ModelFeatureUnsupportedError):
        feature = error.feature.replace("_", " ")
        return ModelFault(spec, f"lacks a feature that this request needs: {feature}.")
    if isinstance(error, errors.ModelHTTPError):
        return _http_fault(spec, error)
    if isinstance(error, TimeoutError):
        return ModelFault(spec, "did not answer in time.", may_pass=True)
    if isinstance(error, errors.ModelConnectionError | httpx2.TransportError):
        return ModelFault(spec, "could not be reached. Check its address.", may_pass=True)
    if isinstance(
        error, errors.ModelRateLimitError | errors.ModelUnavailableError | errors.ModelServerError
    ):
        return ModelFault(spec, "is busy or failing.", may_pass=True)
    return ModelFault(spec, f"gave no usable answer ({type(error).__name__}). Check its address.")


def _http_fault(spec: ModelSpec, error: errors.ModelHTTPError) -> ModelFault:
    status = error.status_code
    if status in (408, 429) or status >= 500:
        busy = f"is busy or failing (HTTP {status})."
        return ModelFault(spec, busy, may_pass=True, retry_after=error.retry_after or 0)
    if isinstance(error, errors.ModelNotFoundError) or status in (404, 405) or status < 400:
        return ModelFault(spec, f"was not found (HTTP {status}). Check its name and address.")
    if status == 413:
        return ModelFault(spec, "refused the request as too large. Send fewer or smaller files.")
    if "/v1/responses" in str(error.body):
        return ModelFault(
            spec,
            "takes this request only through the Responses API. Give it OpenAI's own name, and "
            "remove `seed`, `stopSequences`, `topK` and the penalties, which that API lacks.",
        )
    # Only plain words are repeated, since anything else could be the key or the prompt.
    code = error.provider_error_code or ""
    named = f", {code}" if re.fullmatch(r"[A-Za-z]{2,20}(_[A-Za-z]{2,20}){1,4}", code) else ""
    remedy = "Check that it takes these settings, tools and files."
    return ModelFault(spec, f"refused the request (HTTP {status}{named}). {remedy}")
