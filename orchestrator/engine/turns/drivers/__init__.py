"""Drivers, which produce a run's next segment: the messages, calls and questions of one step.

Each driver implements `Driver`, and is in the `driver.py` of its package:

- `agui`: `AgUiDriver` calls an AG-UI endpoint.
- `a2a`: `A2aDriver` calls an A2A agent.
- `single_call`: `SingleCallDriver` makes one tool call, such as one that came through `/mcp`.
- `manifest`: `ManifestDriver` finds a run's node in its manifest, and picks one of the next four.
- `model`: `ModelDriver` calls the model of an `llm` agent.
- `media`: `MediaDriver` calls the model of an `image` or `transcription` agent.
- `flow`: `FlowDriver` starts the steps of a flow.
- `call_step`: `CallStepDriver` makes the one call of a tool, approval or `ref` step.

`orchestrator_cli/wiring/turns.py` maps each run protocol to one of the first four. The modules
beside these packages hold what several drivers share.
"""

from orchestrator.domain.segments import Driver

__all__ = ["Driver"]
