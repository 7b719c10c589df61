"""Decides what agents may do, using grants, Cedar policies and approval policies."""
