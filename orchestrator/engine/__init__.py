"""Executes runs: their turns, tool calls, approvals, delegations and memory."""
