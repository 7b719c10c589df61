from orchestrator.engine.gateway.execute.http import HttpExecutor

__all__ = ["HttpExecutor"]
