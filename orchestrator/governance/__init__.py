"""The rules that agents run under: grants, Cedar policies, guardrails, budgets and limits."""
