"""Token prices, spending totals and budgets."""
