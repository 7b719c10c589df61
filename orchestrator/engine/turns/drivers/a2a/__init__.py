"""Drives any A2A 1.0 or 0.3 agent, over JSON-RPC."""

from orchestrator.engine.turns.drivers.a2a.cancel import RemoteCanceller
from orchestrator.engine.turns.drivers.a2a.cards import AgentCards
from orchestrator.engine.turns.drivers.a2a.driver import A2aDriver

__all__ = ["A2aDriver", "AgentCards", "RemoteCanceller"]
