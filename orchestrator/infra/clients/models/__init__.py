"""Clients for language and embedding models, across providers."""

from orchestrator.infra.clients.models.client import Models
from orchestrator.infra.clients.models.spec import (
    Chat,
    Completion,
    Embeddings,
    ModelFault,
    ModelSpec,
    Reply,
    TunedModel,
)

__all__ = [
    "Chat",
    "Completion",
    "Embeddings",
    "ModelFault",
    "ModelSpec",
    "Models",
    "Reply",
    "TunedModel",
]
