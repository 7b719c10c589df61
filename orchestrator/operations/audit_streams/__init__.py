"""Streams the sealed audit chain to a SIEM, as OCSF events."""
