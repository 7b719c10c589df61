name: sre-incident-agent
entry: agent.py
port: 8400
