"""The error for a value that has no facts."""


class Unreadable(Exception):
    """A value does not parse, or the program that gets it might read it differently.

    The message continues "the argument ...". It reaches the audit trail, so it quotes no value.
    """
