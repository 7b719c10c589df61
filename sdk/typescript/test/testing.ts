/** Tests MockPlatform and ContractTestSuite. */

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { createServer, done, msg, requestTools, toolCall } from '@agentic-platform/sdk';
import { ContractTestSuite, MockPlatform } from '@agentic-platform/sdk/testing';
import { Hono } from 'hono';

import { WebSearchAgent } from '../../../examples/agent-examples/nodejs_agent.js';
import { listening, scripted } from './support.js';

test('the example asks, waits for approval, and starts afresh with the next question', async () => {
  const platform = new MockPlatform(new WebSearchAgent());
  platform.registerTool('web_search', () => ({ pages: [{ title: 'Pools', snippet: 'Small.' }] }));
  platform.registerTool('create_ticket', () => 'T-7', { requireApproval: true });

  assert.equal(await platform.sendMessage('timeouts'), 'I found:\n- Pools: Small.');
  await assert.rejects(platform.sendMessage('more'), { code: 'session_busy' });
  await platform.answer({ confirmed: true });
  assert.deepEqual(platform.pending[0]?.call?.arguments, {
    title: 'timeouts',
    body: '- Pools: Small.',
  });
  assert.equal(await platform.approve(), 'Filed T-7.');

  await platform.sendMessage('again');
  await platform.approve();
  assert.equal(await platform.reject(), 'create_ticket did not succeed (rejected).');
  assert.equal(platform.messages().length, 16);
  assert.deepEqual(platform.messages('another'), []);
});

test('a bare done keeps what the run began with, and drops its patches', async () => {
  const platform = new MockPlatform(
    scripted(({ messages, turnNumber }) => {
      if (turnNumber) return done('bye');
      if (messages.length === 1) return done('Noted.', { statePatch: { name: 'Ada', n: 1 } });
      return requestTools([], [toolCall('absent')], { statePatch: { phase: 'busy', n: 2 } });
    }),
  );
  await platform.sendMessage('Remember');
  await platform.sendMessage('Work');

  assert.deepEqual(platform.state(), { name: 'Ada', n: 1 });
});

test('failed calls reach the agent with their codes', async () => {
  const calls = [
    toolCall('absent'),
    toolCall('pay', { amount: 'ten' }),
    toolCall('pay', { amount: 1 }),
  ];
  const platform = new MockPlatform(
    scripted(({ turnNumber, toolResults }) =>
      turnNumber ? done(toolResults.map(({ error }) => error).join()) : requestTools([], calls),
    ),
  );
  const inputSchema = { properties: { amount: { type: 'number' } } };
  platform.registerTool('pay', () => Promise.reject(new Error('No funds')), { inputSchema });

  assert.equal(await platform.sendMessage('Go'), 'unknown_tool,invalid_arguments,tool_error');
});

test('an edit must be allowed, and fit the schema', async () => {
  const platform = new MockPlatform(
    scripted(({ toolResults: [paid] }) =>
      paid ? done(paid.output) : requestTools([], [toolCall('pay', { amount: 9 })]),
    ),
  );
  const options = { requireApproval: true, inputSchema: { required: ['amount'] } };
  const editedArgs = { amount: 5 };
  platform.registerTool('pay', ({ amount }) => amount, options);
  await platform.sendMessage('Go');
  await assert.rejects(platform.approve({ editedArgs }), { code: 'edit_not_allowed' });

  platform.registerTool('pay', ({ amount }) => amount, { ...options, allowEdit: true });
  await assert.rejects(platform.approve({ editedArgs: {} }), { code: 'invalid_arguments' });
  assert.match(await platform.approve({ editedArgs }), /^An approver replaced .*\n5$/);
});

test('an agent’s faults reach the test', async () => {
  const sendTo = (...script: Parameters<typeof scripted>) =>
    new MockPlatform(scripted(...script)).sendMessage('Go');

  await assert.rejects(
    sendTo(() => Promise.reject(new RangeError('mine'))),
    RangeError,
  );
  await assert.rejects(
    sendTo(() => requestTools([], [toolCall('x')])),
    { code: 'budget_exceeded' },
  );
  await assert.rejects(
    sendTo(() => done(msg('user', 'Go'))),
    /not the history/,
  );
  await assert.rejects(
    sendTo(() => done([], { statePatch: { seen: new Set() } })),
    /is a Set/,
  );
});

async function faultsOf(app: Hono) {
  const { server, url } = await listening(app.fetch);
  const results = await new ContractTestSuite(url).runAll();
  server.close();
  return results.map(({ passed, error }) => passed || error);
}

test('the contract suite passes an SDK agent, and faults a stream that breaks off', async () => {
  const broken = new Hono();
  broken.post('/ag-ui', ({ body }) =>
    body('data: {"type":"RUN_STARTED"}\n\n', 200, { 'content-type': 'text/event-stream' }),
  );

  assert.deepEqual(await faultsOf(createServer(new WebSearchAgent())), Array(5).fill(true));
  assert.deepEqual(await faultsOf(broken), [
    'GET /health answered HTTP 404.',
    'GET /.well-known/agent.json answered HTTP 404.',
    'The stream ended before RUN_FINISHED.',
    'The stream ended before RUN_FINISHED.',
    'The body {not JSON got HTTP 200, not 400, 422 or a RUN_ERROR.',
  ]);
});
