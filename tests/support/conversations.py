"""Manifests as the text that clients import, and what their model was told."""

import json

from tests.support import manifests


def llm(id, model, **keys):
    return json.dumps(manifests.llm(model, id, **keys))


def last_words(body):
    return body["messages"][-1]["content"]


def heard(model):
    """The conversation in its latest request."""
    return [content for role, content in model.said() if role != "system"]


def instructed(model):
    (instructions,) = (content for role, content in model.said() if role == "system")
    return instructions
