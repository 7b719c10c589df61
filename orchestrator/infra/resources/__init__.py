"""A kind of configuration is declared once, as a `Resource`.

Its routes, paging, tenant filter, secret fields, audit event and place in `apply` follow.
"""
