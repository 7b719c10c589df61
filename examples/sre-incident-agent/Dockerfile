# The agent alone. Build the base image first: see images/README.md.
FROM agentic-platform/python-agent:0.2.0
COPY agent.py triage.py ./
ENV AGENTIC_PORT=8400
EXPOSE 8400
CMD ["python", "agent.py"]
