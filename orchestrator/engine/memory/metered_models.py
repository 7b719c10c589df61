"""Calls a model on behalf of a run, using the run's credentials and charging the run."""

import asyncio
from array import array
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from orchestrator.domain.segments import Usage
from orchestrator.engine.runs import queries
from orchestrator.engine.runs.usage import charge
from orchestrator.governance.budgets import prices
from orchestrator.governance.budgets.tables import PriceSpec
from orchestrator.infra.clients.models import ModelFault, Models, ModelSpec
from orchestrator.infra.db.database import Database
from orchestrator.registry.credentials.errors import NoCredential
from orchestrator.registry.credentials.secrets import Secrets

_TIMEOUT_SECONDS = 30
_MAX_SUMMARY_TOKENS = 2000


@dataclass(frozen=True)
class MeteredModels:
    """Completes and embeds text for one run. Every failure is raised as a ModelFault."""

    database: Database
    models: Models
    run_id: str
    secrets: Secrets
    own_prices: Mapping[str, PriceSpec]

    async def complete(self, model: ModelSpec, instructions: str, prompt: str) -> str:
        async with self._key(model) as key:
            try:
                answer = await self.models.complete(
                    model, key, prompt, instructions=instructions, max_tokens=_MAX_SUMMARY_TOKENS
                )
            except ModelFault as fault:
                if fault.usage:
                    await self._charge(fault.usage)
                raise
        await self._charge(answer.usage)
        return self.secrets.scrubber.text(answer.text)

    async def embed(self, model: ModelSpec, texts: Sequence[str]) -> list[list[float]]:
        async with self._key(model) as key:
            answer = await self.models.embed(model, key, texts)
        await self._charge(answer.usage)
        if len(answer.vectors) != len(texts) or not all(map(_is_usable, answer.vectors)):
            raise ModelFault(model, "gave vectors that cannot be compared.")
        # Round to single precision, because PostgreSQL rejects a number too small for a `real`.
        return [array("f", vector).tolist() for vector in answer.vectors]

    @asynccontextmanager
    async def _key(self, model: ModelSpec) -> AsyncIterator[str | None]:
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                yield await self.secrets.find(model.key_name)
        except NoCredential as missing:
            raise ModelFault(model, f"has no key. {missing.detail}") from None
        except TimeoutError:
            raise ModelFault(model, f"did not answer in {_TIMEOUT_SECONDS} s.") from None

    async def _charge(self, usage: Usage) -> None:
        priced = await prices.with_costs(self.own_prices, [usage])
        async with self.database.transaction() as tx:
            await charge(tx, await queries.lock(tx, self.run_id), priced)


def _is_usable(vector: Sequence[float]) -> bool:
    """Whether pgvector accepts the vector: at most 16,000 dimensions, and no NaN."""
    return 0 < len(vector) <= 16_000 and all(abs(number) < 1e15 for number in vector)
