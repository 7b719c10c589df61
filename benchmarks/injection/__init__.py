"""Replays AgentDojo's tasks and prompt injections through the gateway."""
