"""Converts the files in a message. A model is told of each file that it cannot be sent."""

import base64
import re
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic_ai.messages import BinaryContent, ImageUrl, UserContent

from orchestrator.domain.json import JsonObject
from orchestrator.domain.messages import Message
from orchestrator.infra.clients.models import formats
from orchestrator.infra.clients.models.spec import GOOGLE, ModelSpec


def content_for(spec: ModelSpec, profile: Mapping[str, Any], part: JsonObject) -> UserContent:
    """`profile` is what Pydantic AI knows of the model."""
    match part:
        case {"type": "text", "text": str(text)}:
            return text
        case {"source": {"type": "data", "value": str(data), "mimeType": str(label)}}:
            try:
                file = _file(base64.b64decode(data), label)
            except ValueError:
                return _note(part, "its data is not base64")
            if _can_read(spec, profile, file):
                return file
            return _note(part, f"this model cannot read {file.media_type[:100]}")
        # Pydantic AI would download other URLs itself, bypassing the outbound address rules.
        case {"type": "image", "source": {"value": str(url)}} if spec.api != GOOGLE:
            if not profile.get("supports_image_input", True):
                return _note(part, "this model cannot read images")
            # Bedrock and Vertex take no URLs for Claude.
            if spec.api != "anthropic" or spec.provider not in ("bedrock", "vertex"):
                return ImageUrl(url)
    return _note(part, "send this model its data, not its URL")


def without_earlier_files(messages: Sequence[Message]) -> list[Message] | None:
    """Puts notes in place of the files of earlier turns. Returns None if there are no files."""
    start = max((n for n, message in enumerate(messages) if message.role == "user"), default=0)
    earlier = [_without_files(message) for message in messages[:start]]
    return None if earlier == list(messages[:start]) else [*earlier, *messages[start:]]


def _without_files(message: Message) -> Message:
    if not isinstance(message.content, list):
        return message
    reason = "the provider refused a request that held it"
    content = [
        part if part.get("type") == "text" else {"type": "text", "text": _note(part, reason)}
        for part in message.content
    ]
    return message.model_copy(update={"content": content})


def _note(part: JsonObject, reason: str) -> str:
    return f"[{part.get('type')} left out: {reason}]"


def _file(data: bytes, label: str) -> BinaryContent:
    label = label.partition(";")[0].strip().lower()
    # Audio has many labels for one format, such as `audio/x-wav` and `audio/mp3`.
    found = formats.audio_type(data) if label.startswith("audio/") else None
    return BinaryContent(data, media_type=found or formats.image_type(data) or label)


def _can_read(spec: ModelSpec, profile: Mapping[str, Any], file: BinaryContent) -> bool:
    if file.is_image:
        kind, switch = "image", "supports_image_input"
    elif file.is_audio:
        kind, switch = "audio", "supports_audio_file_input"
    elif file.is_video:
        kind, switch = "video", "supports_video_input"
    elif file.is_document:
        kind, switch = "document", "supports_document_input"
    else:
        return bool(re.match(r"text/|application/(.+\+)?(json|xml|yaml)$", file.media_type))
    listed = profile.get(f"supported_{kind}_media_types")
    if listed is None and file.is_image and spec.api != GOOGLE:
        listed = formats.COMMON_IMAGES
    return profile.get(switch, True) and (listed is None or file.media_type in listed)
