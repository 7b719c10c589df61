# From the repository's root:
#   docker build -f images/python-agent/Dockerfile -t agentic-platform/python-agent:0.2.0 .
FROM python:3.11-slim
# The agent's user owns the environment, so that an image built on this one can add packages.
RUN useradd --uid 10001 --create-home agent && install -d -o agent -g agent /opt/agent /app
USER 10001
ENV PATH=/opt/agent/bin:$PATH PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1
RUN --mount=source=sdk/python,target=/sdk python -m venv /opt/agent \
  && /opt/agent/bin/pip install /sdk 'fastapi[opentelemetry]'
WORKDIR /app
ENV AGENTIC_HOST=0.0.0.0 AGENTIC_PORT=8000
ENV FASTAPI_OTEL_AUTO_CONFIGURE=true OTEL_METRICS_EXPORTER=none OTEL_LOGS_EXPORTER=none
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
  CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['AGENTIC_PORT'])); c.request('GET', '/health'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["python", "agent.py"]
