"""Tells approvers by e-mail, over SMTP."""
