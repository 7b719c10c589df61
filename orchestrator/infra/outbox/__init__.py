"""A transactional outbox: messages for Temporal commit with a change, and are then delivered."""
