"""Schedules, which start runs at set times. PostgreSQL owns them, and Temporal wakes them."""
