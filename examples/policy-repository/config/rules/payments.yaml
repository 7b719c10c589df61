policies:
  - name: staff-pay
    cedar: |
      @reason("Only staff may pay suppliers.")
      forbid (principal, action == Action::"pay", resource)
      unless { context.user.groups.contains("staff") };
  - name: night-payments
    cedar: |
      @timezone("Europe/Berlin") @reason("No payments at night.")
      forbid (principal, action == Action::"pay", resource)
      when { context.time.hour < 6 };
  - name: unknown-payees
    cedar: |
      @approval("finance") @reason("Unknown accounts need finance.")
      forbid (principal, action == Action::"pay", resource)
      when { context.untrustedArgs.contains("iban") };
