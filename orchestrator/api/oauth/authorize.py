"""The authorization endpoint. It checks a client's request, and leads to the consent page."""

import re

from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response

from orchestrator.api.oauth import consents, parameters
from orchestrator.api.services import Services
from orchestrator.identity.oauth import addresses, documents, registration
from orchestrator.identity.oauth.errors import OAuthProblem
from orchestrator.identity.tables import ConnectedClient

_CHALLENGE = re.compile(r"[\w-]{43}", re.ASCII)


async def authorize(request: Request, services: Services) -> Response:
    try:
        return await _begin(request, services)
    except OAuthProblem as problem:
        text = f"The MCP client cannot be connected ({problem.code}).\n\n{problem.detail}\n"
        return PlainTextResponse(text, 400, {"X-Content-Type-Options": "nosniff"})


async def _begin(request: Request, services: Services) -> Response:
    query = parameters.parse(request.scope["query_string"])
    if documents.is_document_url(client_id := parameters.require(query, "client_id")):
        client = await services.client_documents.get(client_id)
    else:
        client = await registration.find(services.database, services.keyring, client_id)
    redirect_uri, state = client.choose_redirect(query.get("redirect_uri")), query.get("state")
    try:
        challenge = _read_challenge(query)
        agent_id = addresses.agent_in(services.public_url, query.get("resource", ""))
    except OAuthProblem as problem:
        # Anyone can register any site, so redirecting there unasked would be an open redirect.
        if not addresses.is_loopback(redirect_uri):
            raise
        error = {"error": problem.code, "error_description": problem.detail}
        answer = error | {"state": state, "iss": services.public_url}
        return RedirectResponse(addresses.with_query(redirect_uri, answer), 302)
    asking = ConnectedClient(
        id=client.id,
        name=client.name,
        host=client.host,
        secret_digest=client.secret_digest,
        redirect_uri=redirect_uri,
        code_challenge=challenge,
    )
    consent = consents.new(agent_id, asking, state)
    response = RedirectResponse(f"{services.public_url}/consent/{consent.id}", 302)
    consents.begin(request, response, services, consent)
    return response


def _read_challenge(query: dict[str, str]) -> str:
    if query.get("response_type") != "code":
        raise OAuthProblem("The `response_type` must be code.", code="unsupported_response_type")
    challenge = query.get("code_challenge", "")
    if query.get("code_challenge_method") != "S256" or not _CHALLENGE.fullmatch(challenge):
        raise OAuthProblem("Send a PKCE `code_challenge`, with the `code_challenge_method` S256.")
    return challenge
