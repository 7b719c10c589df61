"""Showing runs, surfaces and the audit trail to a person, and taking their answers."""
