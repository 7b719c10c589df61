"""Language and embedding models, of any provider."""

from orchestrator.clients.models.client import Models
from orchestrator.clients.models.spec import Completion, Embeddings, ModelFault, ModelSpec

__all__ = ["Completion", "Embeddings", "ModelFault", "ModelSpec", "Models"]
