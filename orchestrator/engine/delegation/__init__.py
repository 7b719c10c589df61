"""Delegation: one agent invokes another, and gains no permissions by doing so."""
