"""Clients for language and embedding models, across providers."""

from orchestrator.infra.clients.models.client import Models, find_unsent_setting
from orchestrator.infra.clients.models.spec import (
    Chat,
    Completion,
    Embeddings,
    ModelFault,
    ModelSettings,
    ModelSpec,
    Reply,
    TunedModel,
)

__all__ = [
    "Chat",
    "Completion",
    "Embeddings",
    "ModelFault",
    "ModelSettings",
    "ModelSpec",
    "Models",
    "Reply",
    "TunedModel",
    "find_unsent_setting",
]
