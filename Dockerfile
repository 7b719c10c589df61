FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv && uv venv /opt/orchestrator
WORKDIR /source
# Dependencies first, so that a change to the source reuses their layer.
COPY pyproject.toml requirements.lock ./
RUN uv pip install --python /opt/orchestrator --compile-bytecode -c requirements.lock -r pyproject.toml
COPY . .
RUN uv pip install --python /opt/orchestrator --compile-bytecode --no-deps .

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home orchestrator
COPY --from=build /opt/orchestrator /opt/orchestrator
ENV PATH=/opt/orchestrator/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/orchestrator
EXPOSE 4000
ENTRYPOINT ["orchestrator"]
CMD ["api", "--host", "0.0.0.0", "--port", "4000"]
