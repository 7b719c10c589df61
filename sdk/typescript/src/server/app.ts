/** The HTTP routes of an agent, and the server that listens for them. */

import { serve as listen, type ServerType } from '@hono/node-server';
import { type Context, Hono } from 'hono';
import { ZodError } from 'zod';

import { AgenticAgent } from '../agent.js';
import { ApiError, PlatformError } from '../errors.js';
import { describeErrors, tryParseJson } from '../wire.js';
import { A2aEndpoint } from './a2a/endpoint.js';
import { turn } from './agui.js';
import { runInput } from './agui-input.js';
import { CallerCheck, NO_PLATFORM, type OnlyFrom } from './callers.js';
import { card } from './card.js';
import { eventStream } from './events.js';

const MAX_BODY_BYTES = 64 * 2 ** 20;

export interface ServerOptions {
  /** Refuses every turn that this orchestrator has not signed. `'anyone'` turns the check off. */
  onlyFrom?: OnlyFrom;
}

/** Returns an app with AG-UI at `/ag-ui`, A2A at `/`, `/.well-known/` cards and `/health`. */
export function createServer(agent: AgenticAgent, { onlyFrom }: ServerOptions = {}): Hono {
  return application(agent, new CallerCheck(onlyFrom));
}

function application(agent: AgenticAgent, callers: CallerCheck): Hono {
  if (!(agent instanceof AgenticAgent)) {
    throw new TypeError('Give an instance of an AgenticAgent, as in createServer(new MyAgent()).');
  }
  if (callers.refusesAll) console.warn(NO_PLATFORM);
  const app = new Hono();
  app.get('/health', (c) =>
    c.json({ status: 'healthy', name: agent.name, version: agent.version }),
  );
  app.on('GET', ['/.well-known/agent.json', '/.well-known/agent-card.json'], (c) =>
    c.json(card(agent, c.req.url.slice(0, c.req.url.indexOf('/.well-known/')))),
  );

  const checking = (answer: Answer) => async (c: Context) => {
    try {
      const { headers } = c.req.raw;
      const userId = await callers.userOf(peerOf(c), headers, agent.name);
      return await answer(tryParseJson(await bodyOf(c.req.raw)), headers, userId);
    } catch (error) {
      if (!(error instanceof PlatformError)) throw error;
      // A non-API error means that the orchestrator's keys could not be fetched.
      const status = error instanceof ApiError ? error.status : 503;
      return Response.json({ code: error.code, detail: error.detail }, { status });
    }
  };
  app.post('/ag-ui', checking(agUi(agent)));
  const mcpUrl = callers.platform && `${callers.platform.url}/mcp`;
  if (agent.supportsA2a) app.post('/', checking(new A2aEndpoint(agent, mcpUrl).answer));
  return app;
}

/** Serves on loopback unless `host` or AGENTIC_HOST is set. AGENTIC_PORT overrides `port`. */
export function serve(
  agent: AgenticAgent,
  options: ServerOptions & { port?: number; host?: string } = {},
): ServerType {
  const hostname = options.host || process.env.AGENTIC_HOST || '127.0.0.1';
  const port = Number(process.env.AGENTIC_PORT || (options.port ?? 8000));
  const { fetch } = application(agent, new CallerCheck(options.onlyFrom, hostname));
  // The agent's own code shares this process, so leave the global Request and Response alone.
  return listen({ fetch, hostname, port, overrideGlobalObjects: false }, (address) =>
    console.log(`${agent.name} listens on http://${hostname}:${address.port}`),
  );
}

/** The connection details that Node's, Bun's and Deno's servers provide. */
interface Bindings {
  incoming?: { socket: { remoteAddress?: string } };
  requestIP?: (request: Request) => { address: string } | null;
  remoteAddr?: { hostname?: string };
}

/** Returns the peer's address, or '' if it is unknown. A request with no bindings is in-process. */
function peerOf(c: Context): string {
  const env = c.env as Bindings | undefined;
  if (!env) return 'localhost';
  const address = env.incoming?.socket.remoteAddress ?? env.requestIP?.(c.req.raw)?.address;
  return address ?? env.remoteAddr?.hostname ?? '';
}

type Answer = (body: unknown, headers: Headers, userId?: string) => Response | Promise<Response>;

function agUi(agent: AgenticAgent): Answer {
  return (body, _, userId) => {
    try {
      return eventStream(turn(agent, runInput.parse(body), userId));
    } catch (error) {
      if (!(error instanceof ZodError)) throw error;
      const fault = body === undefined ? 'The body is not JSON' : describeErrors(error);
      throw new ApiError(`That is no AG-UI RunAgentInput. ${fault}.`, 'invalid_request', 422);
    }
  };
}

async function bodyOf(request: Request): Promise<string> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of (request.body ?? []) as AsyncIterable<Uint8Array>) {
    chunks.push(chunk);
    if ((size += chunk.length) > MAX_BODY_BYTES) {
      throw new ApiError(`A request may have ${MAX_BODY_BYTES / 2 ** 20} MiB.`, 'too_large', 413);
    }
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}
