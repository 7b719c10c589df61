"""Translates the orchestrator's errors into A2A errors."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager

from a2a.utils.errors import A2AError, InternalError, InvalidParamsError, UnsupportedOperationError
from fastapi.responses import JSONResponse, Response

from orchestrator.api import errors
from orchestrator.domain.errors import Invalid, NotFound, Problem, TooLarge

_LONGEST_ERROR_BYTES = 16_384

# The SDK would log every invalid request, with a traceback and the request's content.
for _name in ("a2a.server.routes.jsonrpc_dispatcher", "a2a.compat.v0_3.jsonrpc_adapter"):
    logging.getLogger(_name).addFilter(
        lambda record: not str(record.msg).startswith(("Failed to", "Request Error"))
    )


def shorten_error(response: Response) -> Response:
    """Shortens a long error, since the SDK quotes a whole malformed request in its `data`."""
    if not isinstance(response, JSONResponse) or len(response.body) <= _LONGEST_ERROR_BYTES:
        return response
    if "error" not in (answer := json.loads(bytes(response.body))):
        return response
    error = {"code": answer["error"]["code"], "message": answer["error"]["message"][:1000]}
    return JSONResponse(answer | {"error": error}, response.status_code)


@contextmanager
def as_a2a_errors() -> Iterator[None]:
    """Raises errors as A2A errors. Otherwise the SDK sends any exception's text to the caller."""
    try:
        yield
    except A2AError:
        raise
    except (Invalid, NotFound, TooLarge) as problem:
        raise InvalidParamsError(problem.detail, {"code": problem.code}) from None
    except Problem as problem:
        raise UnsupportedOperationError(problem.detail, {"code": problem.code}) from None
    except Exception as error:
        document = json.loads(bytes(errors.error_response(error).body))
        raise InternalError(document["detail"], {"code": document["code"]}) from None
