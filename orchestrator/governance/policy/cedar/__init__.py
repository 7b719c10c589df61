"""Validates Cedar policies and evaluates calls against them. It uses no database and no I/O."""

from orchestrator.governance.policy.cedar.engine import Engine
from orchestrator.governance.policy.cedar.model import (
    Approval,
    Caller,
    CedarPolicy,
    CedarTool,
    CedarTotal,
    PolicyError,
    Ruling,
    client_tool,
)
from orchestrator.governance.policy.cedar.statements import approval_policies_named, entities_named
from orchestrator.governance.policy.cedar.validation import validate, validate_types

__all__ = [
    "Approval",
    "Caller",
    "CedarPolicy",
    "CedarTool",
    "CedarTotal",
    "Engine",
    "PolicyError",
    "Ruling",
    "approval_policies_named",
    "client_tool",
    "entities_named",
    "validate",
    "validate_types",
]
