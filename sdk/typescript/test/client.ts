/** Tests PlatformClient on a real platform, which tests/sdk/test_typescript.py provides. */

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';

import {
  AuthenticationError,
  NotFoundError,
  PlatformClient,
  type RunEvent,
  UnreachableError,
} from '@agentic-platform/sdk';

import { listening } from './support.js';

const { AGENTIC_PLATFORM_URL: url = '', AGENTIC_TOKEN: token, AGENTS_URL = '' } = process.env;
const client = new PlatformClient(url, { token });

async function all(events: AsyncIterable<RunEvent>): Promise<RunEvent[]> {
  const seen = [];
  for await (const event of events) seen.push(event);
  return seen;
}

/** Ends each stream after its first event. */
async function flakyProxy(request: Request): Promise<Response> {
  const { headers } = request;
  const whole = await fetch(url + new URL(request.url).pathname, { headers });
  const first = (await whole.text()).split('\n\n').find((frame) => /^id:/m.test(frame));
  return new Response(`${first ?? ''}\n\n`, { headers: { 'content-type': 'text/event-stream' } });
}

test('it configures an agent, approves its call, and follows the run', async (t) => {
  const agent = await client.registerAgent({
    name: 'phased',
    agUiUrl: `${AGENTS_URL}/Phased/ag-ui`,
  });
  const tool = await client.createTool({ name: 'echo', mcpEndpoint: 'mcp://tools/echo' });
  await client.grantTool({
    toolId: tool.id,
    agentId: agent.id,
    conditions: { requireApproval: true },
  });
  assert.deepEqual(
    (await client.listAgents()).map(({ id }) => id),
    ['phased'],
  );

  const { id, sessionId } = await client.startRun(agent.id, 'it', { idempotencyKey: 'once' });
  assert.equal((await client.startRun(agent.id, 'it', { idempotencyKey: 'once' })).id, id);
  const streaming = all(client.streamRun(id));
  assert.equal((await client.waitForRun(id)).status, 'awaiting_input');
  const [surface] = await client.listSurfaces({ runId: id, status: 'pending' });
  assert.deepEqual(surface?.toolCall?.arguments, { text: 'it' });
  await client.approve(surface.id);

  const events = await streaming;
  assert.equal(events.at(-1)?.type, 'RUN_FINISHED');
  assert.equal((await client.getRun(id)).output, 'Found it in 3');
  const roles = (await client.listMessages(sessionId)).map(({ role }) => role);
  assert.deepEqual(roles, ['user', 'assistant', 'tool', 'system', 'assistant']);
  assert.equal((await client.listAuditEvents({ runId: id, type: 'tool:result' })).length, 1);

  assert.deepEqual(
    (await client.listSessions()).map((it) => it.id),
    [sessionId],
  );
  assert.ok((await client.getTrace(id)).spans.some(({ kind }) => kind === 'wait'));

  const proxy = await listening(flakyProxy);
  t.after(() => proxy.server.close());
  const flaky = new PlatformClient(proxy.url, { token });
  assert.deepEqual(await all(flaky.streamRun(id)), await all(client.streamRun(id)));
});

test('a skill reaches its agent on both paths', async () => {
  const skill = { name: 'tone', instructions: 'Be brief.' };
  const { id: skillId } = await client.createSkill(skill);
  const base = `${AGENTS_URL}/Skilled`;

  for (const [name, address] of Object.entries({ agUiUrl: `${base}/ag-ui`, a2aUrl: base })) {
    const { id: agentId } = await client.registerAgent({ name, [name]: address });
    await client.assignSkill({ agentId, skillId });
    const { output } = await client.waitForRun((await client.startRun(agentId, 'Go')).id);

    assert.deepEqual(JSON.parse(output ?? ''), [{ ...skill, version: 1 }]);
  }
});

test('it retries a run once its agent has a working address', async () => {
  const agent = await client.registerAgent({
    name: 'moved',
    agUiUrl: `${AGENTS_URL}/absent`,
    limits: { retrySeconds: 0 },
  });
  const failed = await client.waitForRun((await client.startRun(agent.id, 'Go')).id);
  await client.updateAgent(agent.id, { agUiUrl: `${AGENTS_URL}/Skilled/ag-ui` });

  const { status, retryOf } = await client.waitForRun((await client.retryRun(failed.id)).id);
  assert.deepEqual([status, retryOf], ['completed', failed.id]);
});

test('its errors are typed', async () => {
  const closed = await listening(flakyProxy);
  await once(closed.server.close(), 'close');

  await assert.rejects(new PlatformClient(closed.url).me(), UnreachableError);
  await assert.rejects(new PlatformClient(url, { token: 'wrong' }).me(), AuthenticationError);
  await assert.rejects(client.getAgent('absent'), NotFoundError);
  await assert.rejects(client.createTool({ name: 7 }), {
    name: 'InvalidRequestError',
    place: ['name'],
  });
});
