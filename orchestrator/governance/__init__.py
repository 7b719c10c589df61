"""The rules: grants and Cedar, guardrails, budgets and limits."""
