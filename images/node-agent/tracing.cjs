// Loaded before the agent. Each request that it serves becomes a span of its caller's trace.
if (process.env.OTEL_EXPORTER_OTLP_ENDPOINT) {
  const { NodeSDK } = require('@opentelemetry/sdk-node');
  const { HttpInstrumentation } = require('@opentelemetry/instrumentation-http');

  const sdk = new NodeSDK({ instrumentations: [new HttpInstrumentation()] });
  sdk.start();
  require('node:http'); // An `import` alone does not get it instrumented.

  process.on('SIGTERM', async () => {
    const agentHandlesIt = process.listenerCount('SIGTERM') > 1;
    await sdk.shutdown().catch(console.error);
    if (!agentHandlesIt) process.exit(143);
  });
}
