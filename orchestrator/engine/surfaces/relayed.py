"""An answer that another service, such as Slack, brings on a person's behalf."""

from orchestrator.domain.json import JsonObject
from orchestrator.engine.surfaces.submissions import Submission


class RelayedSubmission(Submission):
    """No route parses this type, so a caller cannot claim an origin."""

    origin: JsonObject
    """Added to the vote's audit event."""
