apiVersion: v2
name: agentic-orchestrator
description: The self-hosted backend between AI agents and everything they can affect
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.28.0-0"
