"""The audit trail: every decision and effect, committed with the change that it records."""
