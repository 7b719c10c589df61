"""The HTTP side of the OAuth authorization server, which signs people in to `/mcp/{agentId}`."""
