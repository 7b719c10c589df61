"""Sends single requests to models. Retrying is the caller's job."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import httpx2

from orchestrator.domain.json import digest
from orchestrator.domain.segments import EmitEvent
from orchestrator.infra.clients.models.fallbacks import Fallbacks
from orchestrator.infra.clients.models.limits import limit_responses
from orchestrator.infra.clients.models.loading import load
from orchestrator.infra.clients.models.media_spec import (
    Images,
    ImageSettings,
    MediaFile,
    MediaModel,
    Transcript,
    TranscriptionSettings,
)
from orchestrator.infra.clients.models.spec import (
    ANTHROPIC,
    Chat,
    Completion,
    Embeddings,
    ModelFault,
    ModelSpec,
    Reply,
    TunedModel,
)

if TYPE_CHECKING:
    from orchestrator.infra.clients.models.connection import Connection

TIMEOUT_SECONDS = 120
MEDIA_TIMEOUT_SECONDS = 600
_MAX_REMEMBERED = 4096
_unsent: dict[str, tuple[str, str] | None] = {}


async def find_unsent_setting(spec: TunedModel) -> tuple[str, str] | None:
    """Returns the key of a setting that would not reach the provider, and a sentence about it."""
    if next(spec.without_each_setting(), None) is None:
        return None
    if (key := digest(spec.dump())) not in _unsent:
        found = await (await load(".probe")).find_unsent_setting(spec)
        if len(_unsent) >= _MAX_REMEMBERED:
            _unsent.clear()
        _unsent[key] = found
    return _unsent[key]


class Models:
    """Calls models.

    In each method, `key` is the value of the credential `spec.key_name`. A self-hosted server may
    need none.
    """

    def __init__(self, http: httpx2.AsyncClient):
        """This modifies `http`, so use that client only for models."""
        limit_responses(http)
        self._http = http
        self._fallbacks = Fallbacks()

    async def complete(
        self,
        spec: ModelSpec,
        key: str | None,
        prompt: str,
        *,
        instructions: str | None = None,
        max_tokens: int = 4096,
    ) -> Completion:
        async with self._connection(spec, key) as connection:
            return await connection.complete(prompt, instructions, max_tokens)

    async def chat(self, spec: TunedModel, key: str | None, chat: Chat, show: EmitEvent) -> Reply:
        """Streams a reply. There is no overall timeout while the model keeps sending."""
        async with self._connection(spec, key, seconds=None) as connection:
            return await connection.chat(spec, chat, show)

    async def embed(self, spec: ModelSpec, key: str | None, texts: Sequence[str]) -> Embeddings:
        if spec.api == ANTHROPIC:
            raise ModelFault(spec, "makes no embeddings. Choose another provider.")
        async with self._connection(spec, key) as connection:
            return await connection.embed(texts)

    async def make_images(
        self,
        spec: MediaModel,
        key: str | None,
        prompt: str,
        references: Sequence[MediaFile],
        settings: ImageSettings,
    ) -> Images:
        async with self._connection(spec, key, MEDIA_TIMEOUT_SECONDS) as connection:
            return await connection.make_images(spec, prompt, references, settings)

    async def transcribe(
        self,
        spec: MediaModel,
        key: str | None,
        audio: MediaFile,
        prompt: str,
        settings: TranscriptionSettings,
    ) -> Transcript:
        async with self._connection(spec, key, MEDIA_TIMEOUT_SECONDS) as connection:
            return await connection.transcribe(spec, audio, prompt, settings)

    @asynccontextmanager
    async def _connection(
        self, spec: ModelSpec, key: str | None, seconds: float | None = TIMEOUT_SECONDS
    ) -> AsyncIterator["Connection"]:
        if not key and not spec.base_url:
            raise ModelFault(spec, f"needs a key. Add the credential {spec.key_name}.")
        connection = await load(".connection")
        try:
            async with asyncio.timeout(seconds):
                yield connection.Connection(spec, key, self._http, self._fallbacks)
        except (ModelFault, ImportError):
            raise
        except Exception as error:
            raise (await load(".faults")).fault_of(spec, error) from None
