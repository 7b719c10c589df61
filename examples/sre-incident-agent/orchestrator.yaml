# What the agent's card cannot declare: where its tools run.
mcpServers:
  - name: sre-tools
    url: ${SRE_TOOLS_URL}
