"""Tenants, users and their tokens."""
