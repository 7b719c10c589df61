agents:
  - name: agent-nodejs-web-search
    agUiUrl: ${AGENT_URL}/ag-ui
    a2aUrl: ${AGENT_URL}

mcpServers:
  - name: web-tools
    url: ${TOOLS_URL}

tools:
  - name: web_search
    mcpEndpoint: mcp://web-tools/web_search
    category: read-only
  - name: create_ticket
    mcpEndpoint: mcp://web-tools/create_ticket
    category: write

grants:
  - agentId: agent-nodejs-web-search
    toolId: web_search
    permissions: [read, execute]
  - agentId: agent-nodejs-web-search
    toolId: create_ticket
    permissions: [read, write, execute]
    conditions:
      requireApproval: true
