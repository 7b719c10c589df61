"""Connections, transactions, paging and notifications."""
