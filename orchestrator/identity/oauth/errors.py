"""The errors that OAuth's own endpoints return."""

from orchestrator.domain.errors import Problem


class OAuthProblem(Problem):
    """Its code is one of OAuth's `error` values."""

    status = 400
    default_code = "invalid_request"


class InvalidClient(OAuthProblem):
    status = 401
    default_code = "invalid_client"


class InvalidGrant(OAuthProblem):
    default_code = "invalid_grant"
