"""Traces, metrics and logs. All three follow from rows that are committed anyway."""
