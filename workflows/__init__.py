"""Deterministic order, waits and timers. Content never passes through here."""
