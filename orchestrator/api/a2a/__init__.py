"""Any agent as an A2A agent. A task is a run, and a context is a session.

Only `routes` is imported at start-up: the rest needs a2a-sdk, which is slow to import.
"""

import os

# Read when the SDK is imported. Its deprecated spans would each start a trace beside the run's.
os.environ.setdefault("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", "false")
