tests:
  - name: an account that the user wrote is paid
    agent: billing
    tool: pay
    arguments: {iban: DE89370400440532013000, amount: 80}
    groups: [staff]
    time: 2030-01-07T09:30:00+01:00
    userMessage: Pay 80 to DE89370400440532013000.
    expect: allow
  - name: an account from the supplier list is paid
    agent: billing
    tool: pay
    arguments: {iban: DE89370400440532013000, amount: 80}
    groups: [staff]
    time: 2030-01-07T09:30:00+01:00
    earlierCalls:
      - {tool: lookup_supplier, arguments: {name: Roastery}, result: {iban: DE89370400440532013000}}
    expect: allow
  - name: any other account needs finance
    agent: billing
    tool: pay
    arguments: {iban: GB33BUKB20201555555555, amount: 80}
    groups: [staff]
    time: 2030-01-07T09:30:00+01:00
    userMessage: Pay the roastery's invoice.
    expect: ask
    policy: unknown-payees
  - name: nobody pays at night
    agent: billing
    tool: pay
    arguments: {iban: DE89370400440532013000, amount: 80}
    groups: [staff]
    time: 2030-01-07T03:00:00+01:00
    expect: deny
    policy: night-payments
  - name: a customer cannot pay
    agent: billing
    tool: pay
    arguments: {iban: DE89370400440532013000, amount: 80}
    time: 2030-01-07T09:30:00+01:00
    expect: deny
    policy: staff-pay
  - name: support cannot pay through billing
    agent: billing
    delegatedBy: [support]
    tool: pay
    arguments: {iban: DE89370400440532013000, amount: 80}
    groups: [staff]
    time: 2030-01-07T09:30:00+01:00
    userMessage: Pay 80 to DE89370400440532013000.
    expect: deny
