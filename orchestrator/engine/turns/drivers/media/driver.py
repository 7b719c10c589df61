"""Drives an `image` or `transcription` agent. Each segment is one request to its model."""

from dataclasses import dataclass, replace

from orchestrator.domain.json import JsonObject, compact
from orchestrator.domain.messages import Message
from orchestrator.domain.segments import (
    AgentFault,
    EmitEvent,
    MediaUsage,
    Segment,
    SegmentRequest,
    Usage,
)
from orchestrator.engine.artifacts.errors import StorageUnavailable
from orchestrator.engine.artifacts.schemas import ArtifactView
from orchestrator.engine.artifacts.service import Artifacts
from orchestrator.engine.runs import events, usage
from orchestrator.engine.turns.drivers.media.inputs import MediaInputs
from orchestrator.engine.turns.drivers.model.failover import Failover
from orchestrator.engine.turns.drivers.node_context import NodeContext
from orchestrator.governance.budgets import enforcement, prices
from orchestrator.infra.clients.models.media_spec import MediaFile
from orchestrator.infra.db.database import Database
from orchestrator.infra.db.tables import new_id
from orchestrator.registry.manifests import values
from orchestrator.registry.manifests.format import Image, Media, Transcription
from orchestrator.registry.manifests.values import InvalidValue

_MADE = "artifacts"
"""The key of the images made so far, in the run's progress and in its output."""


@dataclass(frozen=True)
class MediaDriver:
    context: NodeContext
    node: Media
    database: Database
    failover: Failover
    artifacts: Artifacts

    async def next_segment(self, request: SegmentRequest, show: EmitEvent) -> Segment:
        if refusal := await self._fail_if_unpriced(self._sample_usage()):
            return refusal
        inputs = MediaInputs(self.database, self.artifacts)
        try:
            if isinstance(self.node, Image):
                return await self._make_images(self.node, inputs, show)
            return await self._transcribe(self.node, inputs, show)
        except StorageUnavailable as outage:
            raise AgentFault("agent_unreachable", outage.detail) from None

    async def _transcribe(
        self, node: Transcription, inputs: MediaInputs, show: EmitEvent
    ) -> Segment:
        context, models = self.context, self.failover.models
        prompt = values.fill_text(node.instruction, context.state).strip()
        audio = await inputs.audio(context)
        heard, used = await self.failover.first_answer(
            context,
            node,
            node.models,
            lambda model, key: models.transcribe(model, key, audio, prompt, node.settings),
        )
        # The reply is the bare text, so that guardrails read it without JSON's escapes.
        reply = Message(id=new_id(), role="assistant", content=heard.text)
        for event in events.text_message(reply) if heard.text else ():
            show(event)
        segment = context.segment(
            reply,
            is_done=True,
            output=compact({"text": heard.text, **heard.about, **heard.timings}),
            output_is_json=True,
            output_if_redacted=heard.about,
        )
        return replace(segment, usage=used)

    async def _make_images(self, node: Image, inputs: MediaInputs, show: EmitEvent) -> Segment:
        context, models = self.context, self.failover.models
        prompt = _image_prompt(context, node)
        references = await inputs.reference_images(context)
        made = context.progress.get(_MADE, [])
        settings = node.settings.for_request(already_made=len(made))
        images, used = await self.failover.first_answer(
            context,
            node,
            node.models,
            lambda model, key: models.make_images(model, key, prompt, references, settings),
        )
        # A stored image can be downloaded even if its run fails.
        if refusal := await self._fail_if_unpriced(used):
            return replace(refusal, usage=used)
        made = [*made, *await self._save(images.files, len(made) + 1, used)]
        if len(made) < node.settings.n:
            return replace(context.segment(progress={_MADE: made}), usage=used)
        output = {_MADE: made}
        # Redaction could take an id or a size for a phone number, so the output is not the reply.
        return replace(context.done(output, show, output=compact(output)), usage=used)

    async def _save(
        self, files: list[MediaFile], first_number: int, used: list[Usage]
    ) -> list[JsonObject]:
        if self.context.run.is_preview:  # Its user must not see what a trial run made.
            return [{"mediaType": file.media_type, "sizeBytes": len(file.data)} for file in files]
        origin, saved = self.context.run.origin, []
        for number, (data, media_type) in enumerate(files, first_number):
            name = f"{self.node.id}-{number}.{media_type.partition('/')[2]}"
            try:
                artifact = await self.artifacts.save(origin, data, media_type, name)
            except StorageUnavailable as outage:
                # A retry would pay for new images for as long as the outage lasts.
                cause = f"The images were made, but could not be stored. {outage.detail}"
                raise AgentFault("agent_error", cause, used) from None
            view = ArtifactView.of(artifact).model_dump(mode="json", by_alias=True)
            about = {key: view[key] for key in ("mediaType", "sizeBytes", "expiresAt")}
            saved.append({"artifactId": artifact.id, **about})
        return saved

    def _sample_usage(self) -> list[Usage]:
        """Returns what a request to each model might use, to find out whether it has a price."""
        is_image = isinstance(self.node, Image)
        media = MediaUsage(images=1) if is_image else MediaUsage(audio_seconds=60)
        sample = Usage(input_tokens=100, output_tokens=100, total_tokens=200, media=media)
        return [
            sample.model_copy(update={"provider": model.provider, "model": model.name})
            for model in self.node.models
        ]

    async def _fail_if_unpriced(self, used: list[Usage]) -> Segment | None:
        """Returns a failure if the usage has no price and a dollar limit applies."""
        run, snapshot = self.context.run, self.context.snapshot
        priced = await prices.with_costs(snapshot.prices, used)
        if all(each.cost_usd is not None for each in priced):
            return None
        async with self.database.reading() as tx:
            spending = [replace(s, usage_by_model=priced) for s in await usage.spending(tx, run)]
        cause = enforcement.missing_price_error(run.origin, spending, snapshot.budgets)
        return self.context.failed("budget_exceeded", cause) if cause else None


def _image_prompt(context: NodeContext, node: Image) -> str:
    if node.prompt:
        subject = values.fill_text(node.prompt, context.state)
    else:
        subject = "" if context.input in (None, "") else values.as_text(context.input)[0]
    parts = (values.fill_text(node.instruction, context.state), subject)
    if not (prompt := "\n\n".join(part.strip() for part in parts if part.strip())):
        raise InvalidValue("invalid_input", "The image's prompt is empty. Say what it should show.")
    return prompt
