"""`orchestrator demo`: a support agent and a small shop, governed by a real orchestrator."""
