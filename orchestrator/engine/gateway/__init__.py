"""The gateway, which every tool call passes through.

Start at `Gateway.attempt` in `gateway.py`. From there a call goes to `admit.py` (which runs
`decide.py` and audits `tool:decision`), `executors/`, `outcomes.py` and `calls/ledger.py` (which
audits `tool:result`).
"""
