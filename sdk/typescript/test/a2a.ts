/** Tests the A2A endpoint with a client other than the platform. */

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';

import {
  type AgenticAgent,
  createServer,
  done,
  requestTools,
  textSurface,
  toolCall,
} from '@agentic-platform/sdk';

import { scripted } from './support.js';

interface Task {
  id: string;
  contextId: string;
  status: { state: string; message?: { parts: { text?: string }[] } };
  artifacts?: { parts: { text: string }[] }[];
}

interface Reply {
  result: Task & { task: Task };
  error?: { code: number };
}

function clientOf(agent: AgenticAgent) {
  const app = createServer(agent);
  const post = async (body: string, authorization = 'Bearer first') => {
    const headers = { 'a2a-version': '1.0', authorization };
    return (await (await app.request('/', { method: 'POST', body, headers })).json()) as Reply;
  };
  const call = (method: string, params: object, authorization?: string) =>
    post(JSON.stringify({ jsonrpc: '2.0', id: 1, method, params }), authorization);
  const send = async (text: string, more?: object, configuration?: object) => {
    const message = { messageId: 'm', role: 'ROLE_USER', parts: [{ text }], ...more };
    return (await call('SendMessage', { message, configuration })).result.task;
  };
  return { post, call, send };
}

const replyOf = (task: Task) => task.artifacts?.[0]?.parts[0]?.text;

test('plain text answers a question, and only a context of its own making is remembered', async () => {
  const { send } = clientOf(
    scripted(({ context, messages }) => {
      const said = context.hitl_response?.action.context.value;
      if (said) return done(`${said as string} after ${messages.length}`);
      return messages.at(-1)?.content === 'Ask' ? textSurface('Who?') : done(`${messages.length}`);
    }),
  );

  const { id: taskId, contextId, status } = await send('Ask');

  assert.equal(status.state, 'TASK_STATE_INPUT_REQUIRED');
  assert.equal(replyOf(await send('Me', { taskId })), 'Me after 2');
  assert.equal(replyOf(await send('Count', { contextId })), '4');
  await send('Count', { contextId: 'made up' });
  assert.equal(replyOf(await send('Count', { contextId: 'made up' })), '1');
});

test('a task is its caller’s to see and cancel, which aborts the turn', async () => {
  let begin: (signal: AbortSignal) => void;
  const begun = new Promise<AbortSignal>((resolve) => (begin = resolve));
  const { call, send } = clientOf(
    scripted(async ({ signal }) => {
      begin(signal);
      await once(signal, 'abort');
      return done('Too late');
    }),
  );
  const { id } = await send('Go', {}, { returnImmediately: true });
  const signal = await begun;

  assert.equal((await call('CancelTask', { id }, 'Bearer second')).error?.code, -32001);
  assert.equal(signal.aborted, false);
  await call('CancelTask', { id });

  assert.equal(signal.aborted, true);
  const { result } = await call('GetTask', { id });
  assert.deepEqual([result.status.state, result.artifacts], ['TASK_STATE_CANCELED', undefined]);
});

test('it forgets ended tasks before paused ones', async () => {
  const agent = scripted(({ messages }) => (messages[0]?.content ? textSurface('Who?') : done()));
  const { call, send } = clientOf(agent);
  const [paused, ended] = [await send('Ask'), await send('')];

  for (let n = 0; n < 999; n++) await send('');

  assert.equal((await call('GetTask', { id: ended.id })).error?.code, -32001);
  assert.equal((await call('GetTask', { id: paused.id })).result.id, paused.id);
});

test('a loop with no end fails', async () => {
  const { send } = clientOf(scripted(() => requestTools([], [toolCall('again')])));

  assert.match((await send('Go')).status.message?.parts[0]?.text ?? '', /took 50 turns/);
});

test('bad requests get their codes', async () => {
  const { post, call } = clientOf(scripted(() => done()));
  const sending = (more: object) =>
    call('SendMessage', { message: { messageId: 'm', parts: [{ text: '' }], ...more } });

  const replies = await Promise.all([
    post('{'),
    post('[]'),
    call('constructor', {}),
    sending({ parts: [] }),
    sending({ parts: [{ filename: 'report.pdf' }] }),
    sending({ metadata: { 'urn:agentic-platform:governance:v1': { continuation: '{}' } } }),
    sending({ taskId: 'unknown' }),
    call('CreateTaskPushNotificationConfig', {}),
  ]);

  const codes = replies.map(({ error }) => error?.code);
  assert.deepEqual(codes, [-32700, -32600, -32601, -32602, -32602, -32602, -32001, -32003]);
});
