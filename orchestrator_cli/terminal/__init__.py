"""Shows runs, surfaces and the audit trail in a terminal, and reads a person's answers."""
