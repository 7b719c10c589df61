"""The OAuth connections of users and tenants to MCP servers."""
