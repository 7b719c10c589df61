"""HTTP tools, and the access tokens that they and MCP servers authenticate with."""
