"""Releases and evaluations of agent versions."""
