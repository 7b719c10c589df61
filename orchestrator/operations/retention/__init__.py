"""Erasing content, when its time is up or on request, and going on after a restore."""
