/** Tests starting a run when responses get lost. */

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { PlatformClient, UnreachableError } from '@agentic-platform/sdk';

import { listening } from './support.js';

test('a start is repeated under one key, which an error hands over', async (t) => {
  const keys: (string | null)[] = [];
  const { server, url } = await listening(({ headers }) =>
    keys.push(headers.get('idempotency-key')) === 3
      ? Response.json({ id: 'run' })
      : new Response('Bad gateway', { status: 502 }),
  );
  t.after(() => server.close());
  const client = new PlatformClient(url);

  assert.equal((await client.startRun('agent', 'Go')).id, 'run');
  assert.ok(keys[0]);
  assert.equal(new Set(keys).size, 1);

  await assert.rejects(
    client.startRun('agent', 'Go', { patienceSeconds: 0 }),
    (error) => error instanceof UnreachableError && error.idempotencyKey === keys[3],
  );
});
