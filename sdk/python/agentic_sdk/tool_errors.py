"""What a model is told when a tool in this process raises."""

import logging

from agentic_sdk.errors import AgentError, ToolError

logger = logging.getLogger("agentic_sdk")


def for_model(error: BaseException) -> str:
    """Logs the exception and returns only its type, because its text may contain a secret."""
    if isinstance(error, ToolError | AgentError):
        return str(error) or "The tool failed, and gave no reason."
    logger.error("A tool failed", exc_info=error)
    return f"The tool raised {type(error).__name__}. Its program's log has the traceback."
