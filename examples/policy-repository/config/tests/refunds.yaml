tests:
  - name: a small refund runs
    agent: support
    tool: refund
    arguments: {order: A-1042, amount: 100}
    expect: allow
  - name: a large refund needs finance
    agent: support
    tool: refund
    arguments: {order: A-1042, amount: 101}
    expect: ask
    approvalPolicy: finance
  - name: the daily limit holds
    agent: support
    tool: refund
    arguments: {order: A-1042, amount: 20}
    totals: {refunded: 990}
    expect: deny
    policy: daily-refunds
