"""The drivers of a flow and of its tool, approval and `ref` steps."""
