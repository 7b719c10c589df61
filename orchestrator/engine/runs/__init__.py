"""Runs, their sessions, transcripts and event streams."""
