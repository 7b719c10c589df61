name: sre-incident-agent
entry: agent.py
port: 8400

mcpServers:
  - name: sre-tools
    url: http://127.0.0.1:8401/mcp
    entry: tools_server.py
