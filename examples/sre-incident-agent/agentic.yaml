entry: agent.py
port: 8400
