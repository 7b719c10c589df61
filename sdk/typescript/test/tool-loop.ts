/** Tests a delegate's calls against a mock `/mcp` that is busy and then briefly down. */

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { createServer, done, requestTools, toolCall } from '@agentic-platform/sdk';

import { GOVERNANCE } from '../src/wire.js';
import { listening, scripted } from './support.js';

interface Call {
  method: string;
  params: { arguments: { n: number }; _meta: Record<string, string> };
}

test('many calls go 32 at a time, keep their order, and outlast an outage', async (t) => {
  const numbers = [...Array(70).keys()];
  const keysOfLast: unknown[] = [];
  let [open, most] = [0, 0];
  let release: () => void;
  const full = new Promise<void>((resolve) => (release = resolve));
  const mcp = await listening(async (request) => {
    const { method, params } = (await request.json()) as Call;
    if (method === 'tools/list') return Response.json({ result: { tools: [] } });
    most = Math.max(most, ++open);
    if (open === 32) setTimeout(release, 20); // This is long enough for a 33rd call to arrive.
    await full;
    open -= 1;
    const { n } = params.arguments;
    if (n === 69 && keysOfLast.push(params._meta['orchestrator/idempotencyKey']) === 1) {
      return Response.json({ error: { code: -32603, message: 'Stopping' } });
    }
    return Response.json({ result: { content: [{ type: 'text', text: `${n}` }] } });
  });
  t.after(() => mcp.server.close());
  const calls = numbers.map((n) => toolCall('echo', { n }));
  const agent = scripted(({ turnNumber, toolResults }) =>
    turnNumber ? done(toolResults.map(({ output }) => output).join()) : requestTools([], calls),
  );
  const metadata = { [GOVERNANCE]: { mcpUrl: mcp.url } };
  const params = { message: { messageId: 'm', parts: [{ text: 'Go' }], metadata } };

  const response = await createServer(agent).request('/', {
    method: 'POST',
    headers: { 'a2a-version': '1.0', 'x-delegation-token': 'token' },
    body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'SendMessage', params }),
  });

  assert.ok((await response.text()).includes(`"${numbers.join()}"`));
  assert.equal(most, 32);
  assert.deepEqual(keysOfLast, ['turn-1-call-69', 'turn-1-call-69']);
});
