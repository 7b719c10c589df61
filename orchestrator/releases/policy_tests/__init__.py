"""Decides a team's own test cases against their configuration files, with no database."""
