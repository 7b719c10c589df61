"""Traces, metrics and logs, all derived from rows that are committed anyway."""
