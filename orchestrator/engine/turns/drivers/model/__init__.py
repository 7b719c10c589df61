"""The driver of an `llm` agent: each segment is one request to a model."""
