"""Totals: counts and sums over past calls, which policies read as `context.totals.NAME`."""
