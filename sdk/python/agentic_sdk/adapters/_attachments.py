"""Reads the files in a user's message, for an adapter to give to its framework."""

import base64
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from mimetypes import guess_extension, guess_type
from typing import TypeVar
from urllib.parse import unquote_to_bytes, urlsplit

from agentic_sdk.errors import AgentError
from agentic_sdk.turns import AgentMessage
from agentic_sdk.wire import JsonObject

T = TypeVar("T")

PDF = "application/pdf"
# Providers refuse other images, and would do so again in every later run of the session.
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_TEXT_TYPES = ("text/", "application/json", "application/xml", "application/yaml")


class UnsupportedFile(Exception):
    """A file cannot be given to the model. The message says why."""


@dataclass(frozen=True)
class Attachment:
    kind: str
    """`image`, `audio`, `video` or `document`."""
    media_type: str
    """Empty if a URL does not show it."""
    name: str
    data: bytes = b""
    url: str | None = None

    @property
    def base64(self) -> str:
        return base64.b64encode(self.data).decode()

    @property
    def uri(self) -> str:
        return self.url or f"data:{self.media_type};base64,{self.base64}"


def with_contents(
    messages: Sequence[AgentMessage], convert: Callable[[Attachment], T]
) -> Iterator[tuple[AgentMessage, str | list[str | T]]]:
    """Yields each message with its text, or with its texts and converted files in order.

    An unsupported file in the user's latest message fails the run. In an earlier message it becomes
    a note to the model, so that the session can go on. So does a file in a message that got no
    answer: the provider may have refused it, and would do so again.
    """
    latest = max((n for n, message in enumerate(messages) if message.role == "user"), default=0)
    for position, message in enumerate(messages):
        parts = message.parts if message.role == "user" and message.parts else []
        following = messages[position + 1 : position + 3]
        failures = len(list(takewhile(lambda each: each.role == "user", following)))
        give = partial(_unless_suspect, convert, failures)
        pieces = [_piece(part, give, is_latest=position == latest) for part in parts]
        texts = [piece for piece in pieces if isinstance(piece, str)]
        if len(texts) == len(pieces):
            yield message, "\n".join(texts) or message.content
        else:
            yield message, [piece for piece in pieces if piece != ""]


def content_blocks(content: str | list[str | JsonObject]) -> str | list[JsonObject]:
    """Wraps the texts that stand between files, for a framework that takes only blocks."""
    if isinstance(content, str):
        return content
    return [{"type": "text", "text": each} if isinstance(each, str) else each for each in content]


def _unless_suspect(convert: Callable[[Attachment], T], failures: int, file: Attachment) -> T:
    """Most providers take images and PDFs, so these get a second try."""
    tries = 2 if file.kind == "image" or file.media_type == PDF else 1
    if failures >= tries:
        raise UnsupportedFile
    return convert(file)


def _piece(part: JsonObject, convert: Callable[[Attachment], T], *, is_latest: bool) -> str | T:
    if part.get("type") == "text":
        return str(part.get("text", ""))
    try:
        file = _read(part)
        if file.url is None and file.media_type.startswith(_TEXT_TYPES):
            return f"[{file.name}]\n{_decoded(file.data)}"
        if file.kind == "image" and file.media_type not in ("", *_IMAGE_TYPES):
            raise UnsupportedFile("Send images as PNG, JPEG, GIF or WebP.")
        return convert(file)
    except UnsupportedFile as error:
        what = describe_file(part)
        if is_latest:
            raise AgentError(f"The agent cannot give {what} to its model. {error}") from None
        return f"[The user attached {what}, which cannot be shown to you.]"


def _read(part: JsonObject) -> Attachment:
    source, kind = _object(part, "source"), str(part.get("type"))
    way, value = source.get("type"), source.get("value")
    if way not in ("data", "url") or not isinstance(value, str):
        raise UnsupportedFile("Give it a `source` of type `data` or `url`.")
    stated, data, url = str(source.get("mimeType") or ""), b"", None
    try:
        if way == "data":
            data = _from_base64(value)
        elif value.startswith("data:"):
            header, _, body = value.removeprefix("data:").partition(",")
            stated = stated or header
            data = _from_base64(body) if header.endswith(";base64") else unquote_to_bytes(body)
        elif (address := urlsplit(value)).scheme in ("http", "https"):
            stated, url = stated or guess_type(address.path)[0] or "", value
        else:
            # A provider would read `s3:` or `gs:` with the agent's rights, not the user's.
            raise UnsupportedFile("Send its content, or an http or https URL.")
    except ValueError:
        raise UnsupportedFile("Its Base64 or its URL is not valid.") from None
    media_type = stated.partition(";")[0].strip().lower().replace("image/jpg", "image/jpeg")
    if not (media_type or url):
        raise UnsupportedFile("Give it a `mimeType`.")
    if (family := media_type.partition("/")[0]) in ("image", "audio", "video"):
        kind = family
    name = _filename(part) or f"{kind}{guess_extension(media_type) or ''}"
    return Attachment(kind, media_type, name, data, url)


def _from_base64(text: str) -> bytes:
    return base64.b64decode("".join(text.split()), validate=True)


def _decoded(data: bytes) -> str:
    try:
        return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        raise UnsupportedFile("Save it as UTF-8 text.") from None


def describe_file(part: JsonObject) -> str:
    name = _filename(part) or f"the {part.get('type')}"
    media_type = _object(part, "source").get("mimeType")
    return f"{name} ({media_type})" if media_type else name


def _filename(part: JsonObject) -> str:
    return str(_object(part, "metadata").get("filename") or "")


def _object(part: JsonObject, key: str) -> JsonObject:
    return value if isinstance(value := part.get(key), dict) else {}
