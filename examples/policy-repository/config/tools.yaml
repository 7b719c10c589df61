mcpServers:
  - name: shop
    url: ${SHOP_URL}
    headers: {Authorization: "Bearer ${SHOP_TOKEN}"}

# Tests ask no server, so each tool has its schema here. `orchestrator export` prints them.
tools:
  - name: refund
    mcpEndpoint: mcp://shop/refund
    category: write
    inputSchema:
      type: object
      properties: {order: {type: string}, amount: {type: integer}}
      required: [order, amount]
  - name: lookup_supplier
    mcpEndpoint: mcp://shop/lookup_supplier
    category: read-only
    trustedResult: true
    inputSchema:
      type: object
      properties: {name: {type: string}}
      required: [name]
  - name: pay
    mcpEndpoint: mcp://shop/pay
    category: write
    inputSchema:
      type: object
      properties: {iban: {type: string}, amount: {type: integer}}
      required: [iban, amount]
