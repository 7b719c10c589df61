"""One module for each API, because each library is slow to load and most users need only one.

Each has `language_models`, which returns the ways to reach a model, best first. Each gives its
library our HTTP client, an address and a key, so that it looks for none of its own.
"""

from typing import Any, TypeVar

Client = TypeVar("Client", bound=Any)


def without_ambient_headers(client: Client) -> Client:
    """Drops the headers that a library took from a variable such as OPENAI_CUSTOM_HEADERS.

    They may hold the operator's secrets, and an agent's author chooses the address.
    """
    client._custom_headers = {}
    return client
