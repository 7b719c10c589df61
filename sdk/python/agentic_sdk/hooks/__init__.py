"""`agentic hook NAME`: governs a coding assistant's own tools through its hooks.

The assistant starts a process for every event, so these modules import only the cheapest parts of
the standard library. `typing`, `pathlib`, `dataclasses` and `http.client` are too slow to load.
"""


class HookError(Exception):
    """Ends the hook with a denial. The message gives the cause and the remedy."""
