"""The ledger: one row for each declared call, and exactly one result."""
