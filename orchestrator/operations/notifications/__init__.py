"""Sends webhooks about surfaces and finished runs, by following the sealed audit chain."""
