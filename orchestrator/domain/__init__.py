"""Pure types, errors and transitions, and the names and payloads shared with Temporal."""
