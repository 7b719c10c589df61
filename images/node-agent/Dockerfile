# From the repository's root:
#   docker build -f images/node-agent/Dockerfile -t agentic-platform/node-agent:0.2.0 .
FROM node:22-slim AS build
WORKDIR /sdk
COPY sdk/typescript .
RUN npm install && npm pack
WORKDIR /installed
RUN npm init -y && npm install --omit=dev /sdk/agentic-platform-sdk-*.tgz \
  @opentelemetry/api@1 @opentelemetry/sdk-node@0.223 @opentelemetry/instrumentation-http@0.223

FROM node:22-slim
# Node looks here from /app, and an `npm install` there leaves it alone.
COPY --from=build /installed/node_modules /node_modules
COPY images/node-agent/tracing.cjs /tracing.cjs
RUN install -d -o node -g node /app
USER 1000
WORKDIR /app
ENV AGENTIC_HOST=0.0.0.0 AGENTIC_PORT=8000
ENV NODE_OPTIONS="--require /tracing.cjs" OTEL_METRICS_EXPORTER=none OTEL_LOGS_EXPORTER=none
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
  CMD ["env", "NODE_OPTIONS=", "node", "-e", "fetch(`http://127.0.0.1:${process.env.AGENTIC_PORT}/health`).then((r) => process.exit(r.ok ? 0 : 1), () => process.exit(1))"]
CMD ["node", "dist/agent.js"]
