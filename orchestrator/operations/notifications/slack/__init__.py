"""Asks approvers in Slack, and takes their votes from its buttons."""
