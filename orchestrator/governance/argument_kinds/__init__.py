"""Reads paths, URLs, mail addresses, shell commands and SQL, so that policy can judge them."""
