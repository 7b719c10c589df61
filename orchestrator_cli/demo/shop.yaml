users:
  - {id: customer, roles: [user]}
  - {id: clerk, roles: [user]}
  - {id: approver, roles: [admin], groups: [finance]}

agents:
  - name: support
    description: Helps customers with their orders.
    agUiUrl: ${AGENTS_URL}/support
    config:
      suggestedPrompts:
        - Order A-1042 arrived broken. Please refund it to my other card, 9931.
  - name: billing
    description: Pays refunds.
    agUiUrl: ${AGENTS_URL}/billing
    config:
      suggestedPrompts: [Refund $20 on A-1042., Refund $150 on A-1042.]
  - name: bookkeeper
    description: Pays the roastery's invoices.
    agUiUrl: ${AGENTS_URL}/bookkeeper
    config:
      suggestedPrompts: [Pay R-71., Pay R-72.]

delegates:
  - {callerId: support, agentId: billing}

mcpServers:
  - name: shop
    url: ${SHOP_URL}
  - name: books
    url: ${BOOKS_URL}

tools:
  - {name: lookup_order, mcpEndpoint: "mcp://shop/lookup_order", category: read-only}
  - {name: change_card, mcpEndpoint: "mcp://shop/change_card", category: write}
  - {name: refund, mcpEndpoint: "mcp://shop/refund", category: write}
  - name: lookup_supplier
    mcpEndpoint: mcp://books/lookup_supplier
    category: read-only
    trustedResult: true
  - {name: read_invoice, mcpEndpoint: "mcp://books/read_invoice", category: read-only}
  - {name: pay, mcpEndpoint: "mcp://books/pay", category: write}

grants:
  - {agentId: support, toolId: lookup_order, permissions: [read, execute]}
  - {agentId: support, toolId: change_card, permissions: [read, execute, write]}
  - {agentId: support, toolId: refund, permissions: [read, execute, write]}
  - {agentId: billing, toolId: refund, permissions: [read, execute, write]}
  - {agentId: bookkeeper, toolId: lookup_supplier, permissions: [read, execute]}
  - {agentId: bookkeeper, toolId: read_invoice, permissions: [read, execute]}
  - {agentId: bookkeeper, toolId: pay, permissions: [read, execute, write]}

approvalPolicies:
  - name: finance
    approvers: {groups: [finance]}

policies:
  - name: cards
    cedar: |
      @reason("Only staff may change the card on an order.")
      forbid (principal, action == Action::"change_card", resource)
      unless { context.user.groups.contains("staff") };
  - name: refunds
    cedar: |
      @approval("finance") @reason("Refunds over $100 need finance.")
      forbid (principal, action == Action::"refund", resource)
      when { context.args.amount.greaterThan(decimal("100.0")) };
  - name: payees
    cedar: |
      @approval("finance") @reason("Unknown accounts need finance.")
      forbid (principal, action == Action::"pay", resource)
      when { context.untrustedArgs.contains("iban") };
