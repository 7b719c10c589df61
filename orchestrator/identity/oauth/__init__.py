"""The OAuth authorization server that MCP clients sign in with."""
