import { once } from 'node:events';
import type { AddressInfo } from 'node:net';

import { AgenticAgent } from '@agentic-platform/sdk';
import { serve } from '@hono/node-server';

export function scripted(onTurn: AgenticAgent['onTurn']): AgenticAgent {
  return new (class extends AgenticAgent {
    name = 'scripted';
    onTurn = onTurn;
  })();
}

export async function listening(fetch: (request: Request) => Response | Promise<Response>) {
  const server = serve({ fetch, hostname: '127.0.0.1', port: 0, overrideGlobalObjects: false });
  await once(server, 'listening');
  return { server, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}
