"""The ledger of tool calls. Each declared call has one row and gets exactly one result."""
