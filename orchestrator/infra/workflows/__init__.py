"""Keeps a Temporal workflow running for every piece of live work, whatever happens to Temporal."""
