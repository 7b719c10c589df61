"""Whatever a tool sends back passes here before anything stores, shows or logs it."""

from collections.abc import Mapping

from orchestrator.domain.results import (
    Ask,
    InputRequired,
    NotSent,
    ResultLost,
    ResultTooLarge,
    ToolResult,
    Unsendable,
)
from orchestrator.engine.gateway.admit import Admitted
from orchestrator.engine.gateway.executors import Executor
from orchestrator.registry.credentials.errors import NoCredential, VaultUnavailable
from orchestrator.registry.credentials.secrets import Secrets


async def execute(
    executor: Executor, admitted: Admitted, secrets: Secrets, trace: Mapping[str, str], ask: Ask
) -> ToolResult | InputRequired:
    scrubber = secrets.scrubber
    try:
        result = await executor.execute(
            admitted, secrets, trace, lambda question: ask(scrubber.json(question))
        )
    except VaultUnavailable as away:
        raise NotSent(away.detail) from None
    except NoCredential as missing:
        raise Unsendable(missing.detail) from None
    except (NotSent, ResultLost, ResultTooLarge) as fault:
        fault.args = (scrubber.text(str(fault)),)
        raise fault from None
    return scrubber.fields(result)
