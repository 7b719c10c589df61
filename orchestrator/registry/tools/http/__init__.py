"""Tools that are plain HTTP requests, and the tokens that they and MCP servers sign in with."""
