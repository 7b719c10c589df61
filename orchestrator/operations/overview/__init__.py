"""Hourly totals of what agents did, kept up from the audit chain."""
