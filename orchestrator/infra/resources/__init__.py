"""The framework for configuration resources, such as agents, tools and users.

Declaring a `Resource` provides its routes, paging, tenant filter, secret fields, audit event and
support in `apply`.
"""
