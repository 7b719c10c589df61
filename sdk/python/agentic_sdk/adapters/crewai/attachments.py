"""Writes a file in the format of a model's provider, because CrewAI passes content on as it is."""

from crewai import BaseLLM

from agentic_sdk.adapters._attachments import PDF, Attachment, UnsupportedFile
from agentic_sdk.wire import JsonObject


def content_block(model: BaseLLM, file: Attachment) -> JsonObject:
    if not model.supports_multimodal():
        raise UnsupportedFile(f"CrewAI says that {model.model} reads only text.")
    if file.kind != "image" and (file.media_type != PDF or file.url):
        raise UnsupportedFile("A crew takes images, and the content of PDFs and text files.")
    provider = "openai" if model.is_litellm else model.provider
    if provider == "openai" or (provider == "azure" and file.kind == "image"):
        return _for_openai(file)
    if provider in ("anthropic", "claude"):
        inline = {"type": "base64", "media_type": file.media_type, "data": file.base64}
        source = {"type": "url", "url": file.url} if file.url else inline
        return {"type": "image" if file.kind == "image" else "document", "source": source}
    if provider in ("gemini", "google") and not file.url:
        return {"inlineData": {"mimeType": file.media_type, "data": file.base64}}
    raise UnsupportedFile(f"The adapter cannot send it to CrewAI's {provider} client.")


def translate_files_for_responses(model: BaseLLM) -> None:
    """Makes an OpenAI model translate files too, when CrewAI moves it to the Responses API."""
    if translate := getattr(model, "_to_responses_input", None):

        def with_files(message: JsonObject) -> object:
            if message.get("role") == "user" and isinstance(message.get("content"), list):
                message = message | {"content": [_for_responses(b) for b in message["content"]]}
            return translate(message)

        object.__setattr__(model, "_to_responses_input", with_files)


def _for_responses(block: JsonObject) -> JsonObject:
    match block:
        case {"type": "text", "text": text}:
            return {"type": "input_text", "text": text}
        case {"type": "image_url", "image_url": {"url": url}}:
            return {"type": "input_image", "image_url": url}
        case {"type": "file", "file": file}:
            return {"type": "input_file", **file}
    return block


def _for_openai(file: Attachment) -> JsonObject:
    if file.kind == "image":
        return {"type": "image_url", "image_url": {"url": file.uri}}
    return {"type": "file", "file": {"filename": file.name, "file_data": file.uri}}
