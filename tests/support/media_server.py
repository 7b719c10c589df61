"""A stand-in for OpenAI's image and transcription APIs.

Fields are checked against the request types of the `openai` package, which are generated from its
OpenAPI document, and against the rules that their descriptions give for each model.
"""

import base64
import io
import re
import wave
from collections import defaultdict
from contextlib import contextmanager
from types import SimpleNamespace
from typing import get_type_hints
from uuid import uuid4

from openai.types import ImagesResponse
from openai.types.audio import Transcription, TranscriptionVerbose
from openai.types.audio.transcription_create_params import TranscriptionCreateParamsNonStreaming
from openai.types.image_edit_params import ImageEditParamsNonStreaming
from openai.types.image_generate_params import ImageGenerateParamsNonStreaming
from pydantic import TypeAdapter, ValidationError
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.support.serving import serve_in_thread
from tests.support.tool_server import PNG

IMAGE = PNG if isinstance(PNG, bytes) else base64.b64decode(PNG)
SECONDS = 30
_FIELDS = {
    "images/generations": get_type_hints(ImageGenerateParamsNonStreaming),
    "images/edits": get_type_hints(ImageEditParamsNonStreaming),
    "audio/transcriptions": get_type_hints(TranscriptionCreateParamsNonStreaming),
}
_STANDARD_SIZES = ("auto", "1024x1024", "1536x1024", "1024x1536")


def recording(frames=800):
    with wave.open(written := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(2 * frames))
    return written.getvalue()


def refusal(status=400, param=None, code=None):
    error = {"message": "Refused.", "type": "invalid_request_error", "param": param, "code": code}
    return JSONResponse({"error": error}, status)


class MediaServer:
    """`add` gives a model an address of its own. It gives its `answers` first, if it has any."""

    def __init__(self):
        self.url = ""
        self._models = {}

    def add(self, name, *answers, says="Is my bicycle ready?", key=None):
        id = uuid4().hex
        spec = {"provider": "openai", "name": name, "baseUrl": f"{self.url}/{id}/v1"}
        self._models[id] = SimpleNamespace(
            spec=spec, answers=list(answers), says=says, key=key, requests=[], files=[]
        )
        return self._models[id]

    async def answer(self, request):
        model, path = self._models[request.path_params["id"]], request.path_params["path"]
        if model.key and request.headers.get("authorization") != f"Bearer {model.key}":
            return refusal(401, code="invalid_api_key")
        is_json = path == "images/generations"
        body, files = (await request.json(), {}) if is_json else await _form(request)
        model.requests.append(body)
        model.files.append([data for uploads in files.values() for _, _, data in uploads])
        if body.get("model") != model.spec["name"]:
            return refusal(404, "model", "model_not_found")
        is_audio = path.startswith("audio")
        faults = _audio_faults(body, files) if is_audio else _image_faults(body, files, is_json)
        if param := next(_type_faults(_FIELDS[path], body, is_json), None) or next(faults, None):
            return refusal(param=param)
        if model.answers:
            return model.answers.pop(0)
        answer = _transcript(body, model.says) if is_audio else _images(body, files)
        return JSONResponse(answer.model_dump(exclude_none=True))


async def _form(request):
    body, files = {}, defaultdict(list)
    async with request.form() as form:
        for name, value in form.multi_items():
            if not isinstance(value, str):
                upload = value.filename, value.content_type, await value.read()
                files[name.removesuffix("[]")].append(upload)
            elif name.endswith("[]"):
                body.setdefault(name[:-2], []).append(value)
            else:
                body[name] = value
    return body, files


def _type_faults(fields, body, is_json):
    for name, value in body.items():
        try:
            kind = list[str] if name in ("languages", "keywords") else fields[name]
            TypeAdapter(kind).validate_python(value, strict=is_json)
        except (KeyError, ValidationError):
            yield name


def _image_faults(body, files, is_json):
    if not 0 < len(body.get("prompt", "")) <= 32_000:
        yield "prompt"
    if not 1 <= int(body.get("n", 1)) <= 10:
        yield "n"
    yield from body.keys() & {"response_format", "style"}
    if (size := body.get("size", "auto")) not in _STANDARD_SIZES:
        short, long = sorted(map(int, size.split("x")))
        fits = long <= min(3840, 3 * short) and 655_360 <= short * long <= 8_294_400
        if not fits or short % 16 or long % 16 or body["model"].startswith("gpt-image-1"):
            yield "size"
    images = files.get("image", [])
    if not is_json and not 1 <= len(images) <= 16:
        yield "image"
    for name, media_type, _ in images:
        if not re.fullmatch(r".+\.(png|webp|jpe?g) image/(png|webp|jpeg)", f"{name} {media_type}"):
            yield "image"


def _audio_faults(body, files):
    uploads = files.get("file", [])
    if len(uploads) != 1:
        yield "file"
    name, _, data = uploads[0]
    if not re.search(r"\.(flac|mp3|mp4|mpeg|mpga|m4a|ogg|wav|webm)$", name):
        yield "file"
    if name.endswith(".wav") != data.startswith(b"RIFF") or len(data) > 25 * 2**20:
        yield "file"
    form = body.get("response_format", "json")
    if body["model"].startswith("gpt-") and form != "json":
        yield "response_format"
    if "timestamp_granularities" in body and form != "verbose_json":
        yield "timestamp_granularities"
    yield from body.keys() & {"language" if body["model"] == "gpt-transcribe" else "languages"}
    if not 0 <= float(body.get("temperature", 0)) <= 1:
        yield "temperature"


def _images(body, files):
    count, read = int(body.get("n", 1)), 200 * len(files.get("image", []))
    usage = {
        "input_tokens": 100 + read,
        "input_tokens_details": {"text_tokens": 100, "image_tokens": read},
        "output_tokens": 1000 * count,
        "total_tokens": 100 + read + 1000 * count,
    }
    data = [{"b64_json": base64.b64encode(IMAGE).decode()}] * count
    reports_usage = body["model"].startswith("gpt-")
    return ImagesResponse(created=1, data=data, usage=usage if reports_usage else None)


def _transcript(body, text):
    usage = {"type": "duration", "seconds": SECONDS}
    if body["model"].startswith("gpt-4o"):
        usage = {"type": "tokens", "input_tokens": 1100, "output_tokens": 100, "total_tokens": 1200}
        usage["input_token_details"] = {"audio_tokens": 1000, "text_tokens": 100}
    if body.get("response_format") != "verbose_json":
        languages = [{"code": "en"}] if body["model"] == "gpt-transcribe" else None
        return Transcription(text=text, languages=languages, usage=usage)
    wanted = body.get("timestamp_granularities", ["segment"])
    scores = dict.fromkeys(("avg_logprob", "compression_ratio", "no_speech_prob", "temperature"), 0)
    segment = {"id": 0, "seek": 0, "start": 0, "end": SECONDS, "text": text, "tokens": [], **scores}
    words = [{"word": word, "start": n, "end": n + 1} for n, word in enumerate(text.split())]
    return TranscriptionVerbose(
        text=text,
        language="english",
        duration=SECONDS,
        segments=[segment] if "segment" in wanted else None,
        words=words if "word" in wanted else None,
        usage=usage,
    )


@contextmanager
def media_server():
    server = MediaServer()
    app = Starlette(routes=[Route("/{id}/v1/{path:path}", server.answer, methods=["POST"])])
    with serve_in_thread(app) as server.url:
        yield server
