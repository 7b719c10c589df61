"""Reads the starter configuration, which is an ordinary file for `orchestrator apply`."""

from importlib.resources import files
from typing import Any

from ruamel.yaml import YAML

AGENT = "coding-assistant"


def text() -> str:
    return files("agentic_sdk.starter").joinpath("coding-assistant.yaml").read_text("utf-8")


def resources() -> dict[str, list[dict[str, Any]]]:
    loaded: dict[str, list[dict[str, Any]]] = YAML(typ="safe").load(text())
    return loaded
