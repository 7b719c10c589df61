# My agent, my MCP server, and one tool that needs approval.
agents:
  - name: assistant
    agUiUrl: http://127.0.0.1:8000/agent

mcpServers:
  - name: notes
    url: http://127.0.0.1:8000/mcp

tools:
  - name: save_note
    mcpEndpoint: mcp://notes/save_note

grants:
  - agentId: assistant
    toolId: save_note
    permissions: [read, execute]
    conditions:
      requireApproval: true
