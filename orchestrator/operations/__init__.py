"""Monitoring and maintenance: the overview, telemetry, notifications and retention."""
