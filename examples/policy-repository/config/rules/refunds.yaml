totals:
  - {name: refunded, tools: [refund], sum: amount, per: [user], windowSeconds: 86400}

policies:
  - name: large-refunds
    cedar: |
      @approval("finance") @reason("Refunds over $100 need finance.")
      forbid (principal, action == Action::"refund", resource)
      when { context.args.amount > 100 };
  - name: daily-refunds
    cedar: |
      @reason("One person may refund $1,000 a day.")
      forbid (principal, action == Action::"refund", resource)
      when { context.totals.refunded.greaterThan(decimal("1000.0")) };
