"""Reads commands for bash or a POSIX shell."""
