"""Tries an agent's models in order until one answers."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from orchestrator.domain.json import JsonObject
from orchestrator.domain.segments import AgentFault, EmitEvent, Usage
from orchestrator.engine.provisioning.model_keys import key_for
from orchestrator.engine.turns.drivers.node_context import NodeContext
from orchestrator.infra.clients.models import Chat, ModelFault, Models, ModelSpec, Reply
from orchestrator.infra.clients.models.media_spec import Images, Transcript
from orchestrator.registry.credentials.errors import NoCredential, VaultUnavailable
from orchestrator.registry.credentials.resolver import CredentialResolver
from orchestrator.registry.credentials.secrets import Secrets
from orchestrator.registry.manifests.format import Llm, Media

LONGEST_RETRY_AFTER_SECONDS = 600
_FIRST_MODEL = "firstModel"

S = TypeVar("S", bound=ModelSpec)
A = TypeVar("A", bound=Reply | Images | Transcript)


@dataclass(frozen=True)
class Failover:
    models: Models
    credential_resolver: CredentialResolver

    async def ask(
        self, context: NodeContext, node: Llm, chat: Chat, show: EmitEvent
    ) -> tuple[Reply, list[Usage]]:
        has_shown = False

        def showing(event: JsonObject) -> None:
            nonlocal has_shown
            has_shown = True
            show(event)

        return await self.first_answer(
            context,
            node,
            node.models,
            lambda model, key: self.models.chat(model, key, chat, showing),
            lambda: has_shown,
        )

    async def first_answer(
        self,
        context: NodeContext,
        node: Llm | Media,
        models: Sequence[S],
        request: Callable[[S, str | None], Awaitable[A]],
        has_shown: Callable[[], bool] = lambda: False,
    ) -> tuple[A, list[Usage]]:
        """Returns the answer, and the usage of every model that was tried.

        Raises AgentFault. On a retry, the turn runner discards the streamed text, waits and calls
        this again.
        """
        secrets = Secrets(self.credential_resolver, context.run)
        faults: list[ModelFault] = []
        first = context.progress.get(_FIRST_MODEL, 0)
        for number, model in enumerate(models[first:], first):
            try:
                is_trusted = not _is_withdrawn(model, context)
                key = await key_for(model, context.agent, secrets) if is_trusted else None
                reply = await request(model, key)
                return reply, [*_usage_of(faults), reply.usage]
            except NoCredential as missing:
                is_away = isinstance(missing, VaultUnavailable)
                faults.append(ModelFault(model, f"has no key. {missing.detail}", may_pass=is_away))
            except ModelFault as fault:
                faults.append(fault)
            if has_shown() and number + 1 < len(models):
                notes = context.progress | {_FIRST_MODEL: number + 1}
                raise AgentFault(
                    "agent_unreachable", faults[-1].message, _usage_of(faults), progress=notes
                )
        raise _combined_fault(context, node, faults)


def _is_withdrawn(model: ModelSpec, context: NodeContext) -> bool:
    """Whether the live version no longer trusts the model's address with a key.

    A `ref` can name an older version, which still lists the addresses that were trusted then.
    """
    now = context.snapshot.agents.get(context.run.agent_id)
    return now is not None and model.base_url in now.spec.addresses - {*now.spec.key_addresses}


def _usage_of(faults: list[ModelFault]) -> list[Usage]:
    return [fault.usage for fault in faults if fault.usage]


def _combined_fault(
    context: NodeContext, node: Llm | Media, faults: list[ModelFault]
) -> AgentFault:
    message = " ".join(fault.message for fault in faults)
    wait = min((fault.retry_after for fault in faults if fault.may_pass), default=None)
    retries, usage = node.model.max_retries, _usage_of(faults)
    if wait is not None and wait > LONGEST_RETRY_AFTER_SECONDS:
        return AgentFault(
            "agent_error", f"{message} Its provider asks to wait {wait:.0f} s.", usage
        )
    if wait is None or (retries is not None and context.run.turn.faults >= retries):
        return AgentFault("agent_error", message, usage)
    notes = context.progress | {_FIRST_MODEL: 0}
    return AgentFault("agent_unreachable", message, usage, retry_after=wait, progress=notes)
