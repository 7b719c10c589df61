"""The database, the audit trail, the outbox, configuration resources and outbound clients."""
