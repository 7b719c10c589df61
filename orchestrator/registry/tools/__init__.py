"""Tools, the MCP servers that run them, and their pinned schemas."""
