from collections.abc import Iterator
from contextlib import contextmanager


class EmbeddedError(Exception):
    """An embedded server could not be installed or started. The message gives the remedy."""


class DirectoryInUse(EmbeddedError):
    pass


@contextmanager
def explaining_os_errors(action: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise EmbeddedError(f"Cannot {action}: {error}. {remedy}") from error
