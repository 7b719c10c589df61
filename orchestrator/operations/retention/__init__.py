"""Erases content when it expires or on request, and recovers after a database restore."""
