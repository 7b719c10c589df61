"""Serves any agent over A2A. An A2A task is a run, and an A2A context is a session.

Only `routes` is imported at start-up. The other modules need a2a-sdk, which is slow to import.
"""

import os

# The SDK reads this on import. Each of its deprecated spans would start a separate trace.
os.environ.setdefault("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", "false")
