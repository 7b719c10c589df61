"""Clients for outside services: HTTP, MCP servers, models, Docker and Temporal."""
