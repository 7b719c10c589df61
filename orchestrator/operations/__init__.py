"""Watching and maintaining an installation: overview, telemetry, notifications and retention."""
