/** Tests which callers an agent accepts by default. */

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { createServer, done, type ServerOptions } from '@agentic-platform/sdk';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';

import { scripted } from './support.js';

const ELSEWHERE = '192.0.2.1'; // This is only named as a caller. Nothing connects to it.
const body = JSON.stringify({ threadId: 't', runId: 'r', messages: [] });

function server(settings: Record<string, string> = {}, options?: ServerOptions) {
  const before = process.env;
  process.env = settings;
  try {
    const app = createServer(
      scripted(() => done('Hi')),
      options,
    );
    return async (remoteAddress: string, headers = {}) => {
      const env = { incoming: { socket: { remoteAddress } } };
      return (await app.request('/ag-ui', { method: 'POST', body, headers }, env)).status;
    };
  } finally {
    process.env = before;
  }
}

test('only this machine is answered unchecked', async () => {
  const status = server();
  assert.equal(await status('127.0.0.1'), 200);
  assert.equal(await status('::ffff:127.0.0.1'), 200);
  assert.equal(await status(ELSEWHERE), 401);
  assert.equal(await status('127.0.0.1', { 'x-forwarded-for': ELSEWHERE }), 401);
  assert.equal(await server({}, { onlyFrom: 'anyone' })(ELSEWHERE), 200);
});

test('listening beyond loopback checks every caller against the environment', async () => {
  const { publicKey, privateKey } = await generateKeyPair('Ed25519');
  const status = server({
    AGENTIC_HOST: '0.0.0.0',
    AGENTIC_PLATFORM_URL: 'http://127.0.0.1',
    AGENTIC_PLATFORM_KEYS: JSON.stringify({ keys: [await exportJWK(publicKey)] }),
    AGENTIC_TENANT: 'ours',
    AGENTIC_AGENT_ID: 'greeter',
  });
  const signed = async (aud: string) => ({
    'x-platform-token': await new SignJWT({ aud, sub: 'requester', tenant: 'ours' })
      .setProtectedHeader({ alg: 'Ed25519' })
      .setExpirationTime('1m')
      .sign(privateKey),
  });

  assert.equal(await status('127.0.0.1'), 401);
  assert.equal(await status(ELSEWHERE, await signed('another')), 401);
  assert.equal(await status(ELSEWHERE, await signed('greeter')), 200);
});
