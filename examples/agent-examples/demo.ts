/**
 * Starts the agent, its tools and a platform, and takes one question through to a ticket.
 * With AGENTIC_PLATFORM_URL and an administrator's AGENTIC_TOKEN it uses that orchestrator.
 */

import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline/promises';

import { PlatformClient, serve } from '@agentic-platform/sdk';

import { WebSearchAgent } from './nodejs_agent.js';

const cwd = import.meta.dirname;
const children: ChildProcess[] = [];

/** Starts the program and returns its first line, which says where it listens. */
async function start(program: string, ...args: string[]): Promise<string> {
  const child = spawn(program, args, { cwd, stdio: ['ignore', 'pipe', 'inherit'] });
  await once(child, 'spawn');
  children.push(child);
  for await (const line of createInterface(child.stdout)) return line;
  throw new Error(`${program} did not start.`);
}

async function platform(dataDir: string): Promise<{ url: string; token?: string }> {
  const { AGENTIC_PLATFORM_URL: url, AGENTIC_TOKEN: token } = process.env;
  if (url) return { url, token };
  const ready = await start(
    'orchestrator',
    'serve',
    '--port',
    '0',
    '--json',
    '--data-dir',
    dataDir,
  );
  return JSON.parse(ready) as { url: string; token: string };
}

/** Asks the user a yes-or-no question. Without a terminal, the answer is yes. */
async function confirms(question: string): Promise<boolean> {
  if (!process.stdin.isTTY) {
    console.log(`${question} [y/N] y`);
    return true;
  }
  const terminal = createInterface(process.stdin, process.stdout);
  const answer = await terminal.question(`${question} [y/N] `);
  terminal.close();
  return /^\s*y/i.test(answer);
}

async function converse(client: PlatformClient, agentId: string): Promise<void> {
  const { id } = await client.startRun(agentId, 'checkout timeouts');
  let shown = 0;
  for (;;) {
    const run = await client.waitForRun(id);
    const messages = await client.listMessages(run.sessionId);
    for (const { role, content } of messages.slice(shown)) {
      if (role === 'assistant') console.log(content);
    }
    shown = messages.length;
    if (run.error) throw new Error(run.error.message);
    const [surface] = await client.listSurfaces({ runId: id, status: 'pending' });
    if (!surface) return;
    await client.answer(surface.id, { confirmed: await confirms(surface.title) });
  }
}

const agent = new WebSearchAgent();
const server = serve(agent, { port: 0 });
const dataDir = mkdtempSync(join(tmpdir(), 'node-example-'));
try {
  const TOOLS_URL = await start('python', 'tools_server.py', '0');
  const AGENT_URL = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const { url, token } = await platform(dataDir);
  const env = {
    ...process.env,
    AGENT_URL,
    TOOLS_URL,
    AGENTIC_PLATFORM_URL: url,
    AGENTIC_TOKEN: token,
  };
  execFileSync('orchestrator', ['apply', 'orchestrator.yaml'], { cwd, env, stdio: 'inherit' });
  await converse(new PlatformClient(url, { token }), agent.name);
} finally {
  server.close();
  await Promise.all(children.filter((child) => child.kill()).map((child) => once(child, 'exit')));
  rmSync(dataDir, { recursive: true });
}
