agents:
  - name: support
    agUiUrl: ${AGENTS_URL}/support
  - name: billing
    agUiUrl: ${AGENTS_URL}/billing

delegates:
  - {callerId: support, agentId: billing}

grants:
  - {agentId: support, toolId: refund, permissions: [read, execute, write]}
  - {agentId: billing, toolId: refund, permissions: [read, execute, write]}
  - {agentId: billing, toolId: lookup_supplier, permissions: [read, execute]}
  - {agentId: billing, toolId: pay, permissions: [read, execute, write]}
