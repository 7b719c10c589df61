"""Hourly totals of agent activity, computed from the audit chain."""
