/** Tests that earlier messages, files and a page's context reach an agent. */

import assert from 'node:assert/strict';
import { test } from 'node:test';

import {
  type AgentMessage,
  createServer,
  done,
  PlatformMCPClient,
  textSurface,
} from '@agentic-platform/sdk';

import { listening, scripted } from './support.js';

const GOVERNANCE = 'urn:agentic-platform:governance:v1';
const IMAGE = { type: 'image', source: { type: 'data', value: 'AAAA', mimeType: 'image/png' } };

interface Task {
  id: string;
  history: { parts: object[] }[];
  status: { message: { metadata: Record<string, object> } };
}

/** Sends a message to a new server, which remembers nothing. */
async function sendToNewServer(method: string, fields: object) {
  let seen: AgentMessage[] = [];
  const agent = scripted(({ messages, turnNumber }) => {
    seen = messages;
    return turnNumber ? done('Done') : textSurface('Sure?');
  });
  const params = { message: { messageId: 'm', ...fields } };
  const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method, params });
  const response = await createServer(agent).request('/', { method: 'POST', body });
  const { result } = (await response.json()) as { result: Task & { task?: Task } };
  return { seen, task: result.task ?? result };
}

test("the platform's history and a file outlive the process", async () => {
  const history = [
    { role: 'user', content: 'I am Ada' },
    { role: 'assistant', content: 'Hello' },
  ];
  const { task } = await sendToNewServer('SendMessage', {
    parts: [{ raw: 'AAAA', mediaType: 'image/png' }],
    metadata: { [GOVERNANCE]: { history: JSON.stringify(history) } },
  });
  const { metadata } = task.status.message;
  const answer = { taskId: task.id, parts: [{ text: 'Yes' }], metadata };
  const { seen } = await sendToNewServer('SendMessage', answer);

  assert.deepEqual(seen.slice(0, 3), [...history, { role: 'user', content: '', parts: [IMAGE] }]);
});

test('a file of version 0.3 keeps its name', async () => {
  const file = { kind: 'file', file: { bytes: 'AAAA', mimeType: 'image/png', name: 'dot.png' } };
  const { seen, task } = await sendToNewServer('message/send', { parts: [file] });

  assert.deepEqual(seen[0]?.parts, [{ ...IMAGE, metadata: { filename: 'dot.png' } }]);
  assert.deepEqual(task.history[0]?.parts, [file]);
});

test("the MCP client takes the platform's address, and keeps a result's files", async (context) => {
  const content = [{ type: 'image', data: 'AAAA', mimeType: 'image/png' }];
  const { server, url } = await listening((request) =>
    new URL(request.url).pathname === '/mcp'
      ? Response.json({ id: 1, result: { content } })
      : new Response(null, { status: 405 }),
  );
  context.after(() => server.close());

  for (const path of ['', '/', '/mcp', '/mcp/']) {
    assert.deepEqual((await new PlatformMCPClient(url + path).callTool('look')).parts, [IMAGE]);
  }
});

test("an agent reads the page's context, without the platform's entries", async () => {
  const context = ['hitl_response', 'Open bill'].map((description) => ({
    description,
    value: '17',
  }));
  let seen: unknown;
  const agent = scripted(({ pageContext }) => {
    seen = pageContext;
    return done('Done');
  });
  const body = JSON.stringify({ threadId: 't', runId: 'r', messages: [], context });
  await (await createServer(agent).request('/ag-ui', { method: 'POST', body })).text();

  assert.deepEqual(seen, context.slice(1));
});
