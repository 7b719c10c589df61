"""A2A push notifications: tells an address that a caller gave when their task changes."""
